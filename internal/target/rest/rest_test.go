package rest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
)

func TestTablesShareOneToken(t *testing.T) {
	var issued, oldest atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		var token int32
		if r.URL.Path == "/v1/oauth/tokens" {
			fmt.Fprintf(w, `{"access_token": "%d", "expires_in": 3600}`, issued.Add(1))
		} else if _, err := fmt.Sscanf(r.Header.Get("Authorization"), "Bearer %d", &token); err != nil || token < oldest.Load() {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	client := NewClient(Login{TokenURI: server.URL + "/v1/oauth/tokens", ClientID: "id", ClientSecret: "secret"})
	for want := int32(1); want <= 2; want++ {
		oldest.Store(want)
		var tables sync.WaitGroup
		for range 20 {
			tables.Go(func() {
				if _, err := client.Call(t.Context(), http.MethodGet, server.URL, nil); err != nil {
					t.Error(err)
				}
			})
		}
		if tables.Wait(); issued.Load() != want {
			t.Errorf("%d tokens were issued, want %d", issued.Load(), want)
		}
	}
}
