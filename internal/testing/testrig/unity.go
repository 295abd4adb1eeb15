package testrig

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Unity is a mock of Unity Catalog. It fails the test on a route, a field or a value that
// the published API lacks. With a Warehouse it is Databricks, and else the open-source server.
type Unity struct {
	URI, Token, ClientID, ClientSecret, Warehouse string
	// Repair returns the columns that the warehouse finds in a table's log.
	Repair func() []UnityColumn

	t          testing.TB
	mu         sync.Mutex
	namespaces map[string]bool
	tables     map[string]*UnityTable
}

// UnityTable has the fields of the request that creates a table.
type UnityTable struct {
	Name       string            `json:"name"`
	Catalog    string            `json:"catalog_name"`
	Schema     string            `json:"schema_name"`
	Type       string            `json:"table_type"`
	Format     string            `json:"data_source_format"`
	Location   string            `json:"storage_location"`
	Columns    []UnityColumn     `json:"columns"`
	Comment    string            `json:"comment"`
	Properties map[string]string `json:"properties"`
	Grants     []string          `json:"-"`
}

// UnityColumn is one of its columns.
type UnityColumn struct {
	Name      string `json:"name"`
	Text      string `json:"type_text"`
	JSON      string `json:"type_json"`
	TypeName  string `json:"type_name"`
	Precision int    `json:"type_precision"`
	Scale     int    `json:"type_scale"`
	Position  int    `json:"position"`
	Nullable  bool   `json:"nullable"`
	Comment   string `json:"comment"`
}

const unityAPI = "/api/2.1/unity-catalog/"

var (
	unityTypes  = strings.Fields("BOOLEAN BYTE SHORT INT LONG FLOAT DOUBLE DATE TIMESTAMP TIMESTAMP_NTZ STRING BINARY DECIMAL")
	unityRepair = regexp.MustCompile("^MSCK REPAIR TABLE `([^`]+)`\\.`([^`]+)`\\.`((?:[^`]|``)+)` SYNC METADATA$")
)

// StartUnity serves an empty metastore until the test ends.
func StartUnity(t testing.TB, warehouse string) *Unity {
	u := &Unity{
		Token: "a-token-for-the-local-mock", ClientID: "lakefeed", ClientSecret: "a-secret-for-the-local-mock", Warehouse: warehouse,
		t: t, namespaces: map[string]bool{}, tables: map[string]*UnityTable{},
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNotFound) })
	routes.HandleFunc("POST /oidc/v1/token", u.signIn)
	for pattern, answer := range map[string]func(*http.Request) (int, string){
		"GET " + unityAPI + "catalogs/{name}": u.getNamespace, "POST " + unityAPI + "catalogs": u.createNamespace,
		"GET " + unityAPI + "schemas/{name}": u.getNamespace, "POST " + unityAPI + "schemas": u.createNamespace,
		"GET " + unityAPI + "tables/{name}": u.table, "POST " + unityAPI + "tables": u.createTable,
		"DELETE " + unityAPI + "tables/{name}": u.table, "GET " + unityAPI + "permissions/table/{name}": u.table,
		"POST /api/2.0/sql/statements":    u.statement,
		"GET /api/2.0/sql/statements/one": func(*http.Request) (int, string) { return http.StatusOK, `{"status": {"state": "SUCCEEDED"}}` },
	} {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			u.mu.Lock()
			defer u.mu.Unlock()
			status, body := http.StatusUnauthorized, r.Header.Get("Authorization")+" is not valid"
			if r.Header.Get("Authorization") == "Bearer "+u.Token {
				status, body = answer(r)
			}
			if w.WriteHeader(status); status != http.StatusOK {
				code, _, _ := strings.Cut(body, " ")
				body = fmt.Sprintf(`{"error_code": %q, "message": %q}`, code, body)
			}
			_, _ = fmt.Fprint(w, body)
		})
	}
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	u.URI = server.URL
	return u
}

// Table returns an entry, or nil. It may be changed while no request is under way.
func (u *Unity) Table(name string) *UnityTable {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.tables[name]
}

func (u *Unity) signIn(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if id, secret, _ := r.BasicAuth(); id != u.ClientID || secret != u.ClientSecret || r.FormValue("scope") != "all-apis" || r.FormValue("grant_type") != "client_credentials" {
		http.Error(w, `{"error": "invalid_client"}`, http.StatusUnauthorized)
		return
	}
	_, _ = fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 3600}`, u.Token)
}

func strictly[Request any](t testing.TB, r *http.Request) (request Request) {
	body := json.NewDecoder(r.Body)
	body.DisallowUnknownFields()
	if err := body.Decode(&request); err != nil || r.Header.Get("Content-Type") != "application/json" {
		t.Errorf("%s, as %s: %v", r.Pattern, r.Header.Get("Content-Type"), err)
	}
	return request
}

func (u *Unity) getNamespace(r *http.Request) (int, string) {
	if !u.namespaces[r.PathValue("name")] {
		return http.StatusNotFound, "NOT_FOUND"
	}
	return http.StatusOK, "{}"
}

func (u *Unity) createNamespace(r *http.Request) (int, string) {
	request := strictly[struct {
		Name    string `json:"name"`
		Catalog string `json:"catalog_name"`
	}](u.t, r)
	switch name := strings.TrimPrefix(request.Catalog+"."+request.Name, "."); {
	case strings.HasSuffix(r.Pattern, "schemas") != u.namespaces[request.Catalog]:
		return http.StatusNotFound, "CATALOG_DOES_NOT_EXIST"
	case u.namespaces[name]:
		return http.StatusBadRequest, "ALREADY_EXISTS"
	default:
		u.namespaces[name] = true
		return http.StatusOK, "{}"
	}
}

func (u *Unity) createTable(r *http.Request) (int, string) {
	table := strictly[UnityTable](u.t, r)
	for i, c := range table.Columns {
		var field struct{ Name, Type string }
		if json.Unmarshal([]byte(c.JSON), &field) != nil || field.Name != c.Name || field.Type == "" || c.Text == "" || c.Position != i ||
			!slices.Contains(unityTypes, c.TypeName) || (c.TypeName == "DECIMAL") != (c.Precision > 0) {
			u.t.Errorf("Spark could not read the column %+v", c)
		}
	}
	switch name := table.Catalog + "." + table.Schema + "." + table.Name; {
	case table.Type != "EXTERNAL" || table.Format != "DELTA" || table.Location == "" || strings.Contains(table.Location, " ") || strings.ContainsAny(table.Name, ". /"):
		return http.StatusBadRequest, "INVALID_PARAMETER_VALUE"
	case !u.namespaces[table.Catalog+"."+table.Schema]:
		return http.StatusNotFound, "SCHEMA_DOES_NOT_EXIST"
	case u.tables[name] != nil:
		return http.StatusBadRequest, "TABLE_ALREADY_EXISTS"
	default:
		u.tables[name] = &table
		return http.StatusOK, "{}"
	}
}

func (u *Unity) table(r *http.Request) (int, string) {
	table := u.tables[r.PathValue("name")]
	switch {
	case table == nil:
		return http.StatusNotFound, "TABLE_DOES_NOT_EXIST"
	case r.Method == http.MethodDelete:
		delete(u.tables, r.PathValue("name"))
		return http.StatusOK, "{}"
	case strings.Contains(r.Pattern, "permissions"):
		privileges, _ := json.Marshal(table.Grants)
		return http.StatusOK, fmt.Sprintf(`{"privilege_assignments": [{"principal": "analysts", "privileges": %s}]}`, privileges)
	}
	reply, _ := json.Marshal(table)
	if u.Warehouse != "" {
		return http.StatusOK, `{"metastore_id": "one", ` + string(reply[1:])
	}
	return http.StatusOK, string(reply)
}

func (u *Unity) statement(r *http.Request) (int, string) {
	request := strictly[struct {
		Statement string `json:"statement"`
		Warehouse string `json:"warehouse_id"`
		Wait      string `json:"wait_timeout"`
	}](u.t, r)
	name := unityRepair.FindStringSubmatch(request.Statement)
	if request.Warehouse != u.Warehouse || name == nil {
		return http.StatusOK, `{"status": {"state": "FAILED", "error": {"message": "no such warehouse or statement"}}}`
	}
	u.tables[strings.ReplaceAll(strings.Join(name[1:], "."), "``", "`")].Columns = u.Repair()
	return http.StatusOK, `{"statement_id": "one", "status": {"state": "PENDING"}}`
}
