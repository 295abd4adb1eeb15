package e2e

import (
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakefeed/lakefeed/internal/storage"
	"github.com/lakefeed/lakefeed/internal/testing/testrig"
)

// Azurite stands in for OneLake, whose API is that of an Azure account.
func TestOneLake(t *testing.T) {
	t.Parallel()
	w, a := newWorld(t, t.TempDir(), ct, local), testrig.StartAzurite(t)
	token, details := a.SAS(time.Now().Add(time.Hour)), "erp.Lakehouse/Tables/"+w.db.Name+"_dbo/Order_Details"
	w.at = func(string) testrig.Location { return a.Table(details) }
	w.set("data_retrieval.output_path", nil)
	w.set("data_retrieval.produce_audit_trail", true)
	w.set("storage", map[string]any{
		"storage_type": "onelake", "onelake_workspace": a.Container, "onelake_lakehouse": "erp", "azure_endpoint": a.Endpoint, "azure_sas_token": token,
	})
	w.db.Exec("CREATE TABLE [Order Details] (id int PRIMARY KEY, at datetime); INSERT [Order Details] VALUES (1, '17530101'), (2, NULL)")
	w.track("Order Details")
	w.sync()
	w.db.Exec("UPDATE [Order Details] SET at = '20240505' WHERE id = 2")
	w.sync()
	w.same("Order Details")
	if script := w.lakefeed(0, "sql", "fabric").stdout.String(); !strings.Contains(script, `"`+strings.TrimPrefix(details, "erp.Lakehouse/")+`"`) {
		t.Errorf("sql fabric printed:\n%s", script)
	}

	store, err := storage.Open(t.Context(), storage.Options{Kind: storage.Azure, Azure: storage.AzureOptions{
		Account: a.Account, Container: a.Container, Endpoint: a.Endpoint, SASToken: token,
	}})
	testrig.Check(t, err)
	var folders []string
	testrig.Check(t, store.List(t.Context(), "", func(o storage.Object) error {
		parts := strings.Split(o.Name, "/")
		folders = append(folders, path.Join(parts[:min(4, len(parts))]...))
		return nil
	}))
	want := []string{"erp.Lakehouse/Files/lakefeed/_lakefeed", details, "erp.Lakehouse/Tables/lakefeed/audit_trail"}
	if folders = slices.Compact(folders); !slices.Equal(folders, want) {
		t.Errorf("the workspace holds %q", folders)
	}
}
