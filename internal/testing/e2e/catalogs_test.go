package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakefeed/lakefeed/internal/testing/testrig"
)

func lacks(text, want string) error {
	if !strings.Contains(text, want) {
		return fmt.Errorf("%q is not in:\n%s", want, text)
	}
	return nil
}

func TestCatalogsKeepUp(t *testing.T) {
	t.Parallel()
	w, glue, unity := newWorld(t, t.TempDir(), ct, s3), testrig.StartGlue(t), testrig.StartUnity(t, "")
	toGlue, toUnity, db := testrig.StartProxy(t, glue.Endpoint), testrig.StartProxy(t, unity.URI), strings.ToLower(w.db.Name)
	requests := func() int { return toGlue.Count(testrig.Match{}) + toUnity.Count(testrig.Match{}) }
	inGlue := func(table, column string) error {
		return lacks(glue.Call(t, "GetTable", fmt.Sprintf(`{"DatabaseName": "%s_dbo", "Name": %q}`, db, table)), `"Name": "`+column+`"`)
	}
	inBoth := func(table, column string) error {
		if err := inGlue(table, column); err != nil {
			return err
		}
		return lacks(fmt.Sprint(unity.Table(db+".dbo."+table)), `"name":"`+column+`"`)
	}
	w.db.Exec("CREATE TABLE T (id int PRIMARY KEY); INSERT T VALUES (1)")
	w.track("T")
	w.sync()

	// A table that exists is registered when the key is added. After that only a new schema costs a request.
	w.set("catalogs", []any{
		map[string]any{"type": "glue", "endpoint": toGlue.Endpoint},
		map[string]any{"type": "unity", "uri": toUnity.Endpoint, "token": unity.Token},
	})
	w.sync()
	testrig.Check(t, inBoth("t", "id"))
	before := requests()
	w.start()
	defer w.stop()
	w.db.Exec("INSERT T VALUES (2)")
	w.same("T")
	if requests() != before {
		t.Errorf("a new row and a new process cost %d requests", requests()-before)
	}
	w.db.Exec("CREATE TABLE U (k int PRIMARY KEY)")
	w.eventually(func() error { return inBoth("u", "k") })

	// One that is down delays no commit, nor the other catalog, and is a failure until it has caught up.
	outage := toUnity.Outage()
	w.db.Exec("ALTER TABLE T ADD n int")
	w.db.Exec("INSERT T VALUES (3, 3)")
	w.same("T")
	w.awaitLog("in Unity Catalog at")
	w.eventually(func() error { return inGlue("t", "n") })
	const cause = "tables can't be registered in a catalog"
	_, ready := w.get("/readyz")
	testrig.Check(t, lacks(ready, cause))
	testrig.Check(t, lacks(w.lakefeed(1, "status").stdout.String(), cause))
	w.lakefeed(0, "erase", "T", "id=9", "--yes")
	outage.Remove()
	w.lakefeed(0, "maintain", "T")
	testrig.Check(t, inBoth("t", "n"))
	w.lakefeed(0, "status")
}
