package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lakefeed/lakefeed/internal/format/delta"
	"github.com/lakefeed/lakefeed/internal/storage"
	"github.com/lakefeed/lakefeed/internal/testing/testrig"
)

func columnsOf(types ...delta.Type) (all delta.Schema) {
	for i, t := range types {
		all = append(all, delta.Field{Name: fmt.Sprint("C", i), Type: t, Nullable: true})
	}
	return all
}

var (
	everyType = columnsOf(delta.Boolean, delta.Byte, delta.Short, delta.Integer, delta.Long, delta.Float, delta.Double,
		"decimal(19,4)", delta.Date, delta.Timestamp, delta.TimestampNTZ, delta.String, delta.Binary)
	narrow, wide = columnsOf(delta.Integer), columnsOf(delta.Long, delta.String)
)

// table is one folder with its entries.
type table struct {
	Entries
	t      *testing.T
	folder storage.Store
}

func newTable(t *testing.T, entries ...Entry) table {
	return table{entries, t, storage.NewLocal(t.TempDir() + "/Shop.dbo.Order Détails")}
}

func (tb table) register(columns delta.Schema) {
	tb.t.Helper()
	testrig.Check(tb.t, tb.Register(tb.t.Context(), tb.folder, columns, false))
}

func (tb table) refused(columns delta.Schema, want string) {
	tb.t.Helper()
	if err := tb.Register(tb.t.Context(), tb.folder, columns, false); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		tb.t.Fatalf("got %v, want an error with %q and no secret", err, want)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

type glueEntry struct {
	Description       string
	Parameters        map[string]string
	StorageDescriptor struct {
		Location  string
		Columns   []struct{ Name, Type, Comment string }
		SerdeInfo struct{ Parameters map[string]string }
	}
}

func TestGlue(t *testing.T) {
	t.Parallel()
	server := testrig.StartGlue(t)
	c := Glue(GlueOptions{Region: server.Region, Endpoint: server.Endpoint, AccessKeyID: server.AccessKeyID, SecretAccessKey: server.SecretAccessKey})
	read := func(name string) glueEntry {
		var reply struct{ Table glueEntry }
		testrig.Check(t, json.Unmarshal([]byte(server.Call(t, "GetTable", `{"DatabaseName": "shop_dbo", "Name": "`+name+`"}`)), &reply))
		return reply.Table
	}
	orders := newTable(t, c.Entry([]string{"Shop_dbo"}, "Order Détails"))
	orders.register(everyType)
	got, location := read("order_details"), storage.Location(orders.folder)
	equal(t, fmt.Sprint(got.StorageDescriptor.Columns), "[{c0 boolean } {c1 tinyint } {c2 smallint } {c3 int } {c4 bigint } {c5 float } {c6 double } "+
		"{c7 decimal(19,4) } {c8 date } {c9 timestamp } {c10 timestamp } {c11 string } {c12 binary }]")
	equal(t, []string{got.StorageDescriptor.Location, got.StorageDescriptor.SerdeInfo.Parameters["path"], got.Parameters["spark.sql.sources.provider"]},
		[]string{location, location, "delta"})

	rival := newTable(t, c.Entry([]string{"Shop_dbo"}, "Order_Details"))
	rival.refused(narrow, "points to")
	equal(t, read("order_details"), got)

	// An entry that Spark made, and a person described, stays theirs but for its columns.
	theirs := newTable(t, c.Entry([]string{"Shop_dbo"}, "Theirs"))
	server.Call(t, "CreateTable", fmt.Sprintf(`{"DatabaseName": "shop_dbo", "TableInput": {"Name": "theirs", "Description": "kept",
		"Parameters": {"spark.sql.sources.provider": "DELTA", "spark.sql.sources.schema.part.0": "{}", "team": "sales"},
		"StorageDescriptor": {"Location": "s3://b/theirs-__PLACEHOLDER__", "Columns": [{"Name": "c0", "Type": "int", "Comment": "key"}],
		"SerdeInfo": {"Parameters": {"path": %q}}}}}`, storage.Location(theirs.folder)+"/"))
	theirs.register(wide)
	got = read("theirs")
	equal(t, fmt.Sprint(got.Description, got.Parameters, got.StorageDescriptor.Columns), "keptmap[spark.sql.sources.provider:DELTA team:sales] [{c0 bigint key} {c1 string }]")

	crawled := newTable(t, c.Entry([]string{"Shop_dbo"}, "Crawled"))
	server.Call(t, "CreateTable", fmt.Sprintf(`{"DatabaseName": "shop_dbo", "TableInput": {"Name": "crawled",
		"Parameters": {"classification": "parquet"}, "StorageDescriptor": {"Location": %q}}}`, storage.Location(crawled.folder)))
	crawled.refused(narrow, "not an external Delta table")
}

func unityAt(t *testing.T, o UnityOptions) table {
	return newTable(t, Unity(o).Entry([]string{"My.Shop", "dbo"}, "Order `Détails`?"))
}

const unityName = "my_shop.dbo.order_`détails`?"

func texts(t *testrig.UnityTable) (text string) {
	for _, c := range t.Columns {
		text += fmt.Sprintf("%s %s %s%s; ", c.Name, c.Text, c.TypeName, c.Comment)
	}
	return text
}

func TestOpenSourceUnity(t *testing.T) {
	t.Parallel()
	server := testrig.StartUnity(t, "")
	orders := unityAt(t, UnityOptions{URI: server.URI, Token: server.Token})
	orders.register(everyType)
	entry := server.Table(unityName)
	equal(t, texts(entry), "C0 boolean BOOLEAN; C1 tinyint BYTE; C2 smallint SHORT; C3 int INT; C4 bigint LONG; C5 float FLOAT; C6 double DOUBLE; "+
		"C7 decimal(19,4) DECIMAL; C8 date DATE; C9 timestamp TIMESTAMP; C10 timestamp_ntz TIMESTAMP_NTZ; C11 string STRING; C12 binary BINARY; ")
	equal(t, entry.Columns[3].JSON, `{"name":"C3","type":"integer","nullable":true,"metadata":{}}`)

	unityAt(t, UnityOptions{URI: server.URI, Token: server.Token}).refused(narrow, "points to")
	entry.Comment, entry.Columns[0].Comment, entry.Grants = "kept", " key", []string{"SELECT"}
	orders.refused(wide, "would lack its grants")
	equal(t, server.Table(unityName) == entry, true)
	entry.Grants = nil
	orders.register(wide)
	equal(t, server.Table(unityName).Comment+": "+texts(server.Table(unityName)), "kept: C0 bigint LONG key; C1 string STRING; ")
}

func TestDatabricksKeepsItsEntry(t *testing.T) {
	t.Parallel()
	server := testrig.StartUnity(t, "w1")
	server.Repair = func() []testrig.UnityColumn {
		return []testrig.UnityColumn{{Name: "C1", Text: "string", Position: 1}, {Name: "C0", Text: "bigint"}}
	}
	o := UnityOptions{URI: server.URI, ClientID: server.ClientID, ClientSecret: server.ClientSecret}
	orders := unityAt(t, o)
	orders.register(narrow)
	entry := server.Table(unityName)
	orders.refused(wide, "Set warehouse_id")
	o.WarehouseID = "another"
	orders.Entries = unityAt(t, o).Entries
	orders.refused(wide, "it is FAILED. no such warehouse")
	o.WarehouseID = "w1"
	orders.Entries = unityAt(t, o).Entries
	orders.register(wide)
	equal(t, server.Table(unityName) == entry, true)
	orders.refused(narrow, "even after REPAIR TABLE")
}

func TestUnityRefusals(t *testing.T) {
	t.Parallel()
	server := testrig.StartUnity(t, "")
	for want, o := range map[string]UnityOptions{
		"Bearer *** is not valid; check the credentials": {URI: server.URI, Token: "hunter2"},
		"sign in: HTTP 401: invalid_client":              {URI: server.URI, ClientID: "lakefeed", ClientSecret: "hunter2"},
		"HTTP 404; check uri":                            {URI: server.URI + "/elsewhere", Token: server.Token},
	} {
		unityAt(t, o).refused(narrow, want)
	}
}

func TestTablesRaceForANamespace(t *testing.T) {
	t.Parallel()
	server := testrig.StartUnity(t, "")
	c := Unity(UnityOptions{URI: server.URI, Token: server.Token})
	var all sync.WaitGroup
	for i := range 20 {
		tb := newTable(t, c.Entry([]string{"shop", "dbo"}, fmt.Sprint("t", i)))
		all.Go(func() {
			if err := tb.Register(t.Context(), tb.folder, narrow, false); err != nil || server.Table(fmt.Sprint("shop.dbo.t", i)) == nil {
				t.Errorf("table %d is not registered: %v", i, err)
			}
		})
	}
	all.Wait()
}

func TestOnlyAChangeCostsRequests(t *testing.T) {
	t.Parallel()
	first, second := testrig.StartUnity(t, ""), testrig.StartUnity(t, "")
	one, two := testrig.StartProxy(t, first.URI), testrig.StartProxy(t, second.URI)
	orders := unityAt(t, UnityOptions{URI: one.Endpoint, Token: first.Token})
	orders.register(narrow)
	before := one.Count(testrig.Match{})
	orders.Entries = append(orders.Entries, unityAt(t, UnityOptions{URI: two.Endpoint, Token: second.Token}).Entries...)
	orders.register(narrow)
	equal(t, texts(second.Table(unityName)), "C0 int INT; ")
	equal(t, one.Count(testrig.Match{}), before)
	testrig.Check(t, orders.Register(t.Context(), orders.folder, narrow, true))
	equal(t, one.Count(testrig.Match{}), before+1)

	// One that fails holds up no other. It did take the new columns, so it is asked when the old ones return.
	lost := one.Inject(testrig.Fault{Match: testrig.Match{Method: http.MethodPost}, LoseReply: true})
	orders.refused(wide, one.Endpoint)
	equal(t, texts(second.Table(unityName)), texts(first.Table(unityName)))
	lost.Remove()
	orders.register(narrow)
	equal(t, texts(first.Table(unityName)), "C0 int INT; ")
}

type silent struct {
	service
	calls int
}

func (s *silent) register(context.Context, []string, string, delta.Schema) error {
	s.calls++
	return &url.Error{Err: context.DeadlineExceeded}
}

func TestOneTimeoutStandsForAllTables(t *testing.T) {
	t.Parallel()
	s := &silent{}
	c := newCatalog("a catalog", s, strings.ToLower)
	for _, name := range []string{"a", "b"} {
		newTable(t, c.Entry(nil, name)).refused(narrow, "table "+name+" in a catalog: it doesn't answer")
	}
	equal(t, s.calls, 1)
}
