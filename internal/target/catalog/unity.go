package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/lakefeed/lakefeed/internal/format/delta"
	"github.com/lakefeed/lakefeed/internal/names"
	"github.com/lakefeed/lakefeed/internal/target/rest"
)

// UnityOptions says where a Unity Catalog is, and how to sign in.
type UnityOptions struct {
	// URI is what precedes /api.
	URI string
	// WarehouseID names the Databricks SQL warehouse that takes up a changed schema.
	WarehouseID                   string
	Token, ClientID, ClientSecret string
	TokenURI, Scope               string
}

type unityService struct {
	opts UnityOptions
	api  *rest.Client
}

// Unity sends no request yet. Its namespaces have two levels, the catalog and the schema.
func Unity(o UnityOptions) *Catalog {
	return newCatalog("Unity Catalog at "+o.URI, unityService{o, rest.NewClient(rest.Login{
		Token: o.Token, ClientID: o.ClientID, ClientSecret: o.ClientSecret, Basic: true,
		TokenURI: cmp.Or(o.TokenURI, o.URI+"/oidc/v1/token"), Scope: cmp.Or(o.Scope, "all-apis"),
		Remedy: "check the credentials under catalogs, and their privileges",
	})}, names.Databricks)
}

type unityTable struct {
	Name       string            `json:"name"`
	Catalog    string            `json:"catalog_name"`
	Schema     string            `json:"schema_name"`
	Type       string            `json:"table_type"`
	Format     string            `json:"data_source_format"`
	Location   string            `json:"storage_location"`
	Columns    []unityColumn     `json:"columns"`
	Comment    string            `json:"comment,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	// Metastore is only in the replies of Databricks.
	Metastore string `json:"metastore_id,omitempty"`
}

type unityColumn struct {
	Name      string `json:"name"`
	Text      string `json:"type_text"`
	JSON      string `json:"type_json"`
	TypeName  string `json:"type_name"`
	Precision int    `json:"type_precision"`
	Scale     int    `json:"type_scale"`
	Position  int    `json:"position"`
	Nullable  bool   `json:"nullable"`
	Comment   string `json:"comment,omitempty"`
}

type unityNamespace struct {
	Name    string `json:"name"`
	Catalog string `json:"catalog_name,omitempty"`
}

func (u unityService) address(route string, name ...string) string {
	escaped := make([]string, len(name))
	for i, part := range name {
		escaped[i] = rest.Escape(part)
	}
	return strings.TrimSuffix(u.opts.URI+"/api/2.1/unity-catalog/"+route+"/"+strings.Join(escaped, "."), "/")
}

func decode[Reply any](data []byte, err error) (reply Reply, _ error) {
	if err == nil && json.Unmarshal(data, &reply) != nil {
		err = errors.New("the reply is not Unity Catalog's; check uri")
	}
	return reply, err
}

func (u unityService) probe(ctx context.Context, name []string, location string) error {
	_, err := u.find(ctx, name, location)
	return err
}

// find returns nil if there is no such entry.
func (u unityService) find(ctx context.Context, name []string, location string) (*unityTable, error) {
	t, err := decode[unityTable](u.api.Call(ctx, http.MethodGet, u.address("tables", name...), nil))
	if r, refused := errors.AsType[rest.Refusal](err); refused && r.Status == http.StatusNotFound {
		if r.Code == "" || r.Code == "ENDPOINT_NOT_FOUND" {
			return nil, fmt.Errorf("%w; check uri, which ends before /api", err)
		}
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &t, checkOurs(t.Location, location, t.Type == "EXTERNAL" && t.Format == "DELTA")
}

func (u unityService) register(ctx context.Context, name []string, location string, columns delta.Schema) error {
	theirs, err := u.find(ctx, name, location)
	ours := unityTable{Catalog: name[0], Schema: name[1], Name: name[2], Type: "EXTERNAL", Format: "DELTA", Location: escapePath(location), Columns: unityColumns(columns)}
	switch {
	case err != nil:
		return err
	case theirs == nil:
		return u.create(ctx, ours)
	case theirs.has(ours.Columns):
		return nil
	case u.opts.WarehouseID == "":
		return u.replace(ctx, name, *theirs, ours)
	}
	if err := u.repair(ctx, name); err != nil {
		return err
	}
	if theirs, err = u.find(ctx, name, location); err == nil && (theirs == nil || !theirs.has(ours.Columns)) {
		return errors.New("it has other columns than the table, even after REPAIR TABLE")
	}
	return err
}

// escapePath makes a location a URL, as Unity Catalog demands of one with a space.
func escapePath(location string) string {
	scheme, place, _ := strings.Cut(location, "://")
	host, path, _ := strings.Cut(place, "/")
	return scheme + "://" + host + (&url.URL{Path: "/" + path}).EscapedPath()
}

func (t unityTable) has(columns []unityColumn) bool {
	slices.SortStableFunc(t.Columns, func(a, b unityColumn) int { return a.Position - b.Position })
	return slices.EqualFunc(t.Columns, columns, func(a, b unityColumn) bool {
		return a.Name == b.Name && strings.EqualFold(a.Text, b.Text)
	})
}

func (u unityService) create(ctx context.Context, t unityTable) error {
	if err := u.ensure(ctx, "catalogs", unityNamespace{Name: t.Catalog}, t.Catalog); err != nil {
		return fmt.Errorf("create its catalog: %w", err)
	}
	if err := u.ensure(ctx, "schemas", unityNamespace{t.Schema, t.Catalog}, t.Catalog, t.Schema); err != nil {
		return fmt.Errorf("create its schema: %w", err)
	}
	if _, err := rest.Post(ctx, u.api, u.address("tables"), t); rest.Refused(err, http.StatusBadRequest) {
		return fmt.Errorf("create it: %w; if it is the name that is refused, give the table a plainer target_name", err)
	} else if err != nil {
		return fmt.Errorf("create it: %w", err)
	}
	return nil
}

// ensure looks first, so that a namespace which exists needs no right to create one.
// It looks again after a refusal, since another table may have been quicker.
func (u unityService) ensure(ctx context.Context, route string, namespace unityNamespace, name ...string) error {
	_, err := u.api.Call(ctx, http.MethodGet, u.address(route, name...), nil)
	if !rest.Refused(err, http.StatusNotFound) {
		return err
	}
	if _, err = rest.Post(ctx, u.api, u.address(route), namespace); is[rest.Refusal](err) {
		if _, missing := u.api.Call(ctx, http.MethodGet, u.address(route, name...), nil); missing == nil {
			return nil
		}
	}
	return err
}

func unityColumns(columns delta.Schema) []unityColumn {
	all := make([]unityColumn, len(columns))
	for i, f := range columns {
		f.Metadata = map[string]json.RawMessage{}
		spark, _ := json.Marshal(f) // it was read from JSON
		kind, _, _ := strings.Cut(strings.Replace(string(f.Type), "integer", "int", 1), "(")
		all[i] = unityColumn{Name: f.Name, Text: sqlType(f.Type), JSON: string(spark), TypeName: strings.ToUpper(kind), Position: i, Nullable: f.Nullable}
		all[i].Precision, all[i].Scale, _ = f.Type.Decimal()
	}
	return all
}
