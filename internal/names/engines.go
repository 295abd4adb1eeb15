package names

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// maxName is the most UTF-16 units in a T-SQL name, and no engine takes fewer.
const maxName = 128

// Athena spells a name for Athena and Glue. It keeps to a-z, 0-9 and the underscore:
// Athena creates tables with other names, but may then fail to query them.
func Athena(name string) string {
	var out strings.Builder
	for _, r := range norm.NFD.String(strings.ToLower(name)) {
		switch {
		case 'a' <= r && r <= 'z' || '0' <= r && r <= '9':
			out.WriteRune(r)
		case unicode.IsLetter(r):
			fmt.Fprintf(&out, "u%04x", r)
		case !unicode.IsMark(r):
			out.WriteByte('_')
		}
	}
	return out.String()
}

// Databricks follows Unity Catalog's rules. Braces go too, since ${x} is substituted even inside quotes.
func Databricks(name string) string { return strings.ToLower(Without(name, ". /{}")) }

// Without puts an underscore for each of the characters, and for all that could end a line:
// tools split a script into batches by its lines, whatever the quotes say.
func Without(name, characters string) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) || strings.ContainsRune(characters, r) {
			return '_'
		}
		return r
	}, name)
}

// Digest is a suffix that tells texts apart.
func Digest(text string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(text))) }

// Shorten cuts a name to what every engine takes, and keeps it apart from others that begin alike.
func Shorten(name string) string {
	suffix, units, cut := "_"+Digest(name), 0, 0
	for i, r := range name {
		if units <= maxName-len(suffix) {
			cut = i
		}
		if units++; r > 0xFFFF {
			units++
		}
	}
	if units <= maxName {
		return name
	}
	return name[:cut] + suffix
}
