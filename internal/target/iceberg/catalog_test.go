package iceberg_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/target/iceberg"
	"github.com/lakefeed/lakefeed/internal/testing/testrig"
)

type cataloged struct {
	*rig
	server *testrig.Catalog
}

func inCatalog(r *rig, server *testrig.Catalog) cataloged {
	r.catalog = &iceberg.CatalogOptions{
		URI: server.URI, Warehouse: server.Warehouse, ClientID: server.ClientID, ClientSecret: server.ClientSecret,
	}
	r.restart()
	return cataloged{r, server}
}

func (c cataloged) read(options ...testrig.Option) (*testrig.Table, error) {
	return c.server.Read(c.t.Context(), c.at, []string{"lake", "shop_dbo", "order détails"}, options...)
}

func (c cataloged) judge() {
	c.t.Helper()
	got, err := c.read()
	c.same(got, err, c.lines())
	c.rig.judge()
}

func TestCatalogFollows(t *testing.T) {
	t.Parallel()
	r := onDisk(t, week)
	r.load(1, 1)
	r.flush()
	// The catalog comes late, so the ids that it gives a new table are not ours.
	r.schema = withKey(column("text", change.Int32))
	r.load(2, 5)
	r.flush()
	c := inCatalog(r, testrig.StartCatalog(t))
	c.flush()
	c.judge()
	first := c.lines()
	for id := range int64(7) {
		c.merge(change.Update, id, id+2)
		c.flush()
	}
	c.schema = withKey(column("other", change.String))
	c.load(2, 3)
	c.merge(change.Delete, 2, 4)
	c.flush()
	c.judge()
	got, err := c.read(testrig.Version(1))
	c.same(got, err, first)

	c.retention = 0
	c.restart()
	c.upkeep(true)
	c.judge()
	_, err = c.read(testrig.Version(1))
	wantError(t, err, "no snapshot has that version")
}

func TestCatalogOutage(t *testing.T) {
	t.Parallel()
	c := inCatalog(onDisk(t, 0), testrig.StartCatalog(t))
	proxy := testrig.StartProxy(t, c.server.URI)
	c.catalog.URI = proxy.Endpoint
	c.restart()
	c.load(2, 5)
	c.flush()
	old := c.lines()
	outage := proxy.Outage()
	c.load(1, 2)
	wantError(t, c.tryUpkeep(true), "in the catalog at "+proxy.Endpoint)
	c.rig.judge()
	got, err := c.read()
	c.same(got, err, old)
	outage.Remove()
	c.upkeep(true)
	c.judge()
}

func TestCatalogGetsTheSnapshotsThatItMissed(t *testing.T) {
	t.Parallel()
	c := inCatalog(onDisk(t, week), testrig.StartCatalog(t))
	proxy := testrig.StartProxy(t, c.server.URI)
	c.catalog.URI = proxy.Endpoint
	c.restart()
	c.load(1, 5)
	c.flush()
	outage := proxy.Outage()
	c.merge(change.Delete, 0, 1)
	missed := c.lines()
	wantError(t, c.Flush(t.Context()), "in the catalog at")
	wantError(t, c.Unpublished(), "in the catalog at")
	outage.Remove()
	c.merge(change.Insert, 7, 8)
	c.flush()
	c.check(c.Unpublished())
	got, err := c.read(testrig.Version(1))
	c.same(got, err, missed)
}

func TestCatalogTakesATableThatHasLongBeenIdle(t *testing.T) {
	t.Parallel()
	r := onDisk(t, week)
	r.load(1, 5)
	synctest.Test(t, func(bubble *testing.T) { // in the year 2000
		r.t = bubble
		r.flush()
	})
	r.t = t
	c := inCatalog(r, testrig.StartCatalog(t))
	c.flush()
	got, err := c.read()
	c.same(got, err, c.lines())
}

// refusingCreation answers each request to create a table as a real catalog does.
func refusingCreation(t *testing.T, status int, message string) cataloged {
	c := inCatalog(onDisk(t, week), testrig.StartCatalog(t))
	proxy := testrig.StartProxy(t, c.server.URI)
	proxy.Inject(testrig.Fault{Match: testrig.Match{Method: http.MethodPost, URL: "/tables?"}, Handle: func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		http.Error(w, `{"error": {"message": "`+message+`"}}`, status)
	}})
	c.catalog.URI = proxy.Endpoint
	c.restart()
	c.load(2, 5)
	return c
}

func TestCatalogThatCreatesNoTableWhereFilesLie(t *testing.T) {
	t.Parallel()
	c := refusingCreation(t, http.StatusBadRequest, "Unexpected files in location")
	c.flush()
	c.judge()
	c.merge(change.Delete, 0, 2)
	c.flush()
	c.judge()
}

func TestPolarisIsToldWhatToAllow(t *testing.T) {
	t.Parallel()
	c := refusingCreation(t, http.StatusForbidden, "Invalid locations '[s3://b/iceberg/T]' for identifier 'a.t'")
	wantError(t, c.Flush(t.Context()), "'a.t'; in Polaris, give the catalog the property polaris.config.allow.unstructured.table.location=true")
}

func TestCatalogOutlivesTheFolder(t *testing.T) {
	t.Parallel()
	c := inCatalog(onDisk(t, week), testrig.StartCatalog(t))
	for range 3 {
		c.load(1, 5)
		c.flush()
	}
	for _, name := range c.names("", "") {
		c.check(c.store.Delete(t.Context(), name))
	}
	c.restart()
	c.schema = withKey(column("other", change.Int64))
	c.load(2, 2)
	c.flush()
	c.judge()
	c.merge(change.Delete, 0, 1)
	c.flush()
	c.judge()
}

func TestCatalogRefusals(t *testing.T) {
	t.Parallel()
	owner := inCatalog(onDisk(t, week), testrig.StartCatalog(t))
	owner.load(1, 5)
	owner.flush()
	redirect := httptest.NewServer(http.RedirectHandler(owner.server.URI+"/v1/oauth/tokens", http.StatusTemporaryRedirect))
	defer redirect.Close()
	for want, alter := range map[string]func(*iceberg.CatalogOptions){
		"set another namespace":       func(*iceberg.CatalogOptions) {},
		"are uri and warehouse right": func(o *iceberg.CatalogOptions) { o.Warehouse = "another" },
		"sign in: HTTP 401":           func(o *iceberg.CatalogOptions) { o.ClientSecret = "hunter2" },
		"sign in: HTTP 307":           func(o *iceberg.CatalogOptions) { o.TokenURI = redirect.URL },
		"*** is no valid token":       func(o *iceberg.CatalogOptions) { o.ClientID, o.Token = "", "hunter2" },
	} {
		c := inCatalog(onDisk(t, week), owner.server)
		alter(c.catalog)
		c.restart()
		c.load(1, 1)
		wantError(t, iceberg.NewClient(*c.catalog).Table([]string{"lake", "shop_dbo"}, "order détails").Probe(t.Context(), c.store), want)
		err := c.Flush(t.Context())
		if wantError(t, err, want); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error has the secret: %v", err)
		}
	}
	owner.judge()
}

func TestAnotherEnginesCommitIsUndone(t *testing.T) {
	t.Parallel()
	c := inCatalog(onDisk(t, week), testrig.StartCatalog(t))
	c.load(1, 5)
	c.flush()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost,
		c.server.URI+"/v1/tenant/namespaces/lake%1Fshop_dbo/tables/order%20d%C3%A9tails", strings.NewReader(`{"updates": [
		{"action": "add-snapshot", "snapshot": {"snapshot-id": 7, "sequence-number": 9, "timestamp-ms": `+fmt.Sprint(time.Now().UnixMilli())+`, "manifest-list": "none"}},
		{"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": 7}]}`))
	c.check(err)
	request.Header.Set("Authorization", "Bearer "+c.server.Token)
	response, err := http.DefaultClient.Do(request)
	c.check(err)
	if c.check(response.Body.Close()); response.StatusCode != http.StatusOK {
		t.Fatal(response.Status)
	}
	c.merge(change.Delete, 0, 2)
	c.flush()
	c.judge()
}
