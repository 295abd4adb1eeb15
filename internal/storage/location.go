package storage

import (
	"net/url"
	"path/filepath"
	"strings"
)

// Location spells a store as engines and catalogs do, which decode no escapes. It ends in no slash.
func Location(store Store) string {
	uri := strings.TrimSuffix(store.URI(""), "/")
	if rest, ok := strings.CutPrefix(uri, "azure://"); ok {
		host, path, _ := strings.Cut(rest, "/")
		container, path, _ := strings.Cut(path, "/")
		return strings.TrimSuffix("abfss://"+container+"@"+strings.Replace(host, ".blob.", ".dfs.", 1)+"/"+path, "/")
	}
	if strings.Contains(uri, "://") {
		return uri
	}
	if absolute, err := filepath.Abs(uri); err == nil {
		uri = absolute
	}
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(uri), "/")
}

// SameLocation allows for a catalog's spellings of our Location: file:/a, s3a://, a final slash, and escapes.
func SameLocation(theirs, ours string) bool {
	plain := func(uri string) string {
		return strings.TrimSuffix(strings.NewReplacer("file:///", "file:/", "s3a://", "s3://").Replace(uri), "/")
	}
	decoded, _ := url.PathUnescape(theirs)
	return plain(theirs) == plain(ours) || plain(decoded) == plain(ours)
}
