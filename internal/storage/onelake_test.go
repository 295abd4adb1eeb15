package storage

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// OneLake's replies to the Blob API can be those of Data Lake Storage.
func TestOneLakeReplies(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, code := http.StatusOK, ""
		switch {
		case !strings.HasPrefix(r.RequestURI, "/Sales%20Team/erp.Lakehouse/"):
			status, code = http.StatusNotFound, "ArtifactNotFound"
		case r.Method == http.MethodGet:
			status, code = http.StatusNotFound, "PathNotFound"
		case r.Method == http.MethodPut:
			status, code = http.StatusConflict, "PathAlreadyExists"
		}
		w.Header().Set("x-ms-error-code", code)
		w.WriteHeader(status)
	}))
	defer server.Close()
	ctx, name := t.Context(), "erp.Lakehouse/Files/a"
	store, err := Open(ctx, Options{Kind: Azure, Azure: AzureOptions{Account: "onelake", Container: "Sales Team", Endpoint: server.URL, SASToken: "sig=x"}})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := store.Get(ctx, name); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("get: %v", err)
	}
	if err := store.Create(ctx, name, []byte("a")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("create: %v", err)
	}
	if err := store.Delete(ctx, name); err != nil {
		t.Errorf("delete: %v", err)
	}
	if _, err := store.Get(ctx, "other.Lakehouse/Files/a"); err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "onelake_lakehouse") {
		t.Errorf("a missing lakehouse: %v", err)
	}
}
