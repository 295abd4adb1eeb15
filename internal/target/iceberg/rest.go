package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/lakefeed/lakefeed/internal/target/rest"
)

// CatalogOptions says where a REST catalog is, and how to sign in.
type CatalogOptions struct {
	// URI is what precedes /v1.
	URI       string
	Warehouse string
	// Token is a bearer token. ClientID and ClientSecret get one from TokenURI,
	// or if that is empty from the catalog.
	Token                  string
	ClientID, ClientSecret string
	TokenURI, Scope        string
}

// Client is a connection to a REST catalog. All tables can share one.
type Client struct {
	opts   CatalogOptions
	api    *rest.Client
	routes atomic.Pointer[routes]
}

// routes is how a catalog spells its addresses. base ends in its prefix and a slash.
type routes struct{ base, separator string }

// NewClient sends no request yet.
func NewClient(o CatalogOptions) *Client {
	o.URI = strings.TrimSuffix(o.URI, "/")
	return &Client{opts: o, api: rest.NewClient(rest.Login{
		Token: o.Token, ClientID: o.ClientID, ClientSecret: o.ClientSecret,
		TokenURI: cmp.Or(o.TokenURI, o.URI+"/v1/oauth/tokens"), Scope: cmp.Or(o.Scope, "catalog"),
		Remedy: "check the credentials under iceberg_catalog, and that they may create and change tables",
	})}
}

// connect asks for the catalog's settings, once.
func (c *Client) connect(ctx context.Context) error {
	if c.routes.Load() != nil {
		return nil
	}
	root, query := c.opts.URI+"/v1/", ""
	if c.opts.Warehouse != "" {
		query = "?" + url.Values{"warehouse": {c.opts.Warehouse}}.Encode()
	}
	data, err := c.api.Call(ctx, http.MethodGet, root+"config"+query, nil)
	var settings struct{ Defaults, Overrides map[string]string }
	if err == nil {
		err = json.Unmarshal(data, &settings)
	}
	if err != nil {
		return fmt.Errorf("read its settings (are uri and warehouse right?): %w", err)
	}
	setting := func(key string) string { return cmp.Or(settings.Overrides[key], settings.Defaults[key]) }
	if prefix := strings.Trim(setting("prefix"), "/"); prefix != "" {
		root += prefix + "/"
	}
	c.routes.Store(&routes{root, cmp.Or(setting("namespace-separator"), "%1F")})
	return nil
}

func (c *Client) namespacesURL() string { return c.routes.Load().base + "namespaces" }

func (c *Catalog) namespaceURL() string {
	levels := make([]string, len(c.namespace))
	for i, level := range c.namespace {
		levels[i] = rest.Escape(level)
	}
	return c.namespacesURL() + "/" + strings.Join(levels, c.routes.Load().separator)
}

func (c *Catalog) tableURL() string { return c.namespaceURL() + "/tables/" + rest.Escape(c.table) }
