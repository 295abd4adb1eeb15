package cli

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/lakefeed/lakefeed/internal/testing/sqlsim"
	"github.com/lakefeed/lakefeed/internal/testing/sqlsim/sqltest"
)

func TestNoCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	server := sqltest.StartSimulator(t, sqlsim.Options{})
	server.NewDatabase(t, "Shop").Exec("CREATE TABLE Orders (id int PRIMARY KEY); INSERT Orders VALUES (1)")
	write := func(name string) {
		text := fmt.Sprintf("connection_information: {server_name_or_ip: '%s,%d', username: %s, password: %q, trust_server_certificate: true}\n"+
			"data_retrieval: {output_path: lake, databases: [Shop]}\n", server.Host, server.Port, server.User, server.Password)
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want := func(code int, says string, args ...string) {
		t.Helper()
		var out bytes.Buffer
		if got := Run(t.Context(), append([]string{}, args...), &out, &out); got != code || !strings.Contains(out.String(), says) {
			t.Errorf("%v: exit %d: %s", args, got, &out)
		}
	}
	want(exitUsage, "Usage:")
	write("dlh_agent_config.yaml")
	want(exitUsage, "unknown command", "synk")
	want(exitUsage, "Usage:", "--config", "other.yaml")
	want(exitOK, "OK")
	if _, err := os.Stat("lake/delta/Shop.dbo.Orders/_delta_log/00000000000000000000.json"); err != nil {
		t.Error(err)
	}
	write("lakefeed.yaml")
	want(exitUsage, "Usage:")
}
