package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"
	"github.com/rs/zerolog"

	"github.com/lakefeed/lakefeed/internal/storage"
	"github.com/lakefeed/lakefeed/internal/target/rest"
)

// propDeleteOld has a catalog delete its own old metadata files, of which it writes one for each commit.
const propDeleteOld = "write.metadata.delete-after-commit.enabled"

// Catalog is one table in a REST catalog. It follows the metadata in the table's
// folder by ordinary commits, and is never asked to drop or purge anything, since
// the files are the Delta table's too.
type Catalog struct {
	*Client
	namespace []string
	table     string
	// known is the table as the catalog last showed it, or nil.
	known *metadata
}

// Table sends no request yet.
func (c *Client) Table(namespace []string, name string) *Catalog {
	return &Catalog{Client: c, namespace: namespace, table: name}
}

// aheadError means that the catalog has used our sequence number: for an earlier
// table in this folder, or for another engine's commit.
type aheadError struct{ sequence int64 }

func (e aheadError) Error() string {
	return fmt.Sprintf("the catalog is already at sequence number %d", e.sequence)
}

// follow makes head's current snapshot the catalog's.
func (c *Catalog) follow(ctx context.Context, store storage.Store, head *metadata, log zerolog.Logger) error {
	err := c.connect(ctx)
	cached := c.known != nil
	if err == nil && !cached {
		c.known, err = c.loadOrCreate(ctx, store, head)
	}
	if err == nil {
		c.known, err = c.commit(ctx, c.known, head, log)
	}
	if err == nil {
		return nil
	}
	if c.known = nil; rest.Refused(err, http.StatusConflict) || cached && rest.Refused(err, http.StatusNotFound) {
		err = fmt.Errorf("%w: %w", errOvertaken, err)
	}
	return c.named(err)
}

func (c *Catalog) named(err error) error {
	return fmt.Errorf("table %s.%s in the catalog at %s: %w", strings.Join(c.namespace, "."), c.table, c.opts.URI, err)
}

// Probe reports why the table can't be looked up, or is another folder's. One that is missing is no error.
func (c *Catalog) Probe(ctx context.Context, store storage.Store) error {
	if err := c.connect(ctx); err != nil {
		return c.named(err)
	}
	theirs, err := tableIn(c.api.Call(ctx, http.MethodGet, c.tableURL(), nil))
	if err == nil {
		err = checkLocation(theirs, storage.Location(store))
	}
	if err == nil || rest.Refused(err, http.StatusNotFound) {
		return nil
	}
	return c.named(err)
}

func checkLocation(theirs *metadata, ours string) error {
	if storage.SameLocation(theirs.Location, ours) {
		return nil
	}
	return fmt.Errorf("it lies at %s, not at %s; set another namespace under iceberg_catalog, or drop that table without purging it", theirs.Location, ours)
}

func tableIn(reply []byte, err error) (*metadata, error) {
	if err != nil {
		return nil, err
	}
	var result struct{ Metadata *metadata }
	if json.Unmarshal(reply, &result) != nil || result.Metadata == nil || slices.Contains(result.Metadata.Schemas, nil) {
		return nil, errors.New("the reply holds no table metadata")
	}
	return result.Metadata, nil
}

type createTable struct {
	Name       string            `json:"name"`
	Location   string            `json:"location"`
	Schema     *ice.Schema       `json:"schema"`
	Properties map[string]string `json:"properties"`
}

type registerTable struct {
	Name     string `json:"name"`
	Metadata string `json:"metadata-location"`
}

type createNamespace struct {
	Namespace []string `json:"namespace"`
}

func (c *Catalog) loadOrCreate(ctx context.Context, store storage.Store, head *metadata) (*metadata, error) {
	table, err := tableIn(c.api.Call(ctx, http.MethodGet, c.tableURL(), nil))
	if !rest.Refused(err, http.StatusNotFound) {
		return table, err
	}
	if _, err := c.api.Call(ctx, http.MethodGet, c.namespaceURL(), nil); rest.Refused(err, http.StatusNotFound) {
		for depth := range c.namespace {
			_, err := rest.Post(ctx, c.api, c.namespacesURL(), createNamespace{c.namespace[:depth+1]})
			if err != nil && !rest.Refused(err, http.StatusConflict) {
				return nil, fmt.Errorf("create its namespace: %w", err)
			}
		}
	}
	table, err = tableIn(rest.Post(ctx, c.api, c.namespaceURL()+"/tables", createTable{c.table, head.Location, head.schema(), map[string]string{
		"format-version": "2", propFormat: ownFormat, propDeleteOld: "true",
	}}))
	switch r, _ := errors.AsType[rest.Refusal](err); {
	case err == nil:
		return table, nil
	case r.Status == http.StatusBadRequest: // Lakekeeper creates no table where there are files
		if table, err = c.register(ctx, store, head); err != nil {
			return nil, fmt.Errorf("create it: %s; register it: %w", r.Error(), err)
		}
		return table, nil
	case r.Status == http.StatusForbidden && strings.Contains(r.Message, "Invalid locations"):
		r.Remedy = "in Polaris, give the catalog the property polaris.config.allow.unstructured.table.location=true, and the lake as an allowed location"
		err = r
	}
	return nil, fmt.Errorf("create it: %w", err)
}

// register gives the catalog a copy of head, since it deletes the metadata files that it has outgrown.
func (c *Catalog) register(ctx context.Context, store storage.Store, head *metadata) (*metadata, error) {
	copied, name := *head, folder+"00000-"+head.UUID+".metadata.json"
	copied.Properties = maps.Clone(head.Properties)
	copied.Properties[propDeleteOld] = "true"
	data, err := json.Marshal(copied)
	if err == nil {
		err = store.Put(ctx, name, data)
	}
	if err != nil {
		return nil, fmt.Errorf("write %s: %w", name, err)
	}
	return tableIn(rest.Post(ctx, c.api, c.namespaceURL()+"/register", registerTable{c.table, head.Location + "/" + name}))
}

type commitTable struct {
	Requirements []requirement `json:"requirements"`
	Updates      []update      `json:"updates"`
}

type requirement struct {
	Type     string `json:"type"`
	UUID     string `json:"uuid,omitempty"`
	SchemaID *int   `json:"current-schema-id,omitempty"`
	Ref      string `json:"ref,omitempty"`
	// SnapshotID is null for a branch that must not exist.
	SnapshotID json.RawMessage `json:"snapshot-id,omitempty"`
}

type update struct {
	Action       string            `json:"action"`
	Schema       *ice.Schema       `json:"schema,omitempty"`
	LastColumnID int               `json:"last-column-id,omitempty"`
	SchemaID     *int              `json:"schema-id,omitempty"`
	Snapshot     *snapshot         `json:"snapshot,omitempty"`
	RefName      string            `json:"ref-name,omitempty"`
	Type         string            `json:"type,omitempty"`
	SnapshotID   int64             `json:"snapshot-id,omitempty"`
	SnapshotIDs  []int64           `json:"snapshot-ids,omitempty"`
	Properties   map[string]string `json:"updates,omitempty"`
}

func (c *Catalog) commit(ctx context.Context, theirs, head *metadata, log zerolog.Logger) (*metadata, error) {
	switch err := checkLocation(theirs, head.Location); {
	case err != nil:
		return nil, err
	case theirs.CurrentSnapshotID == head.CurrentSnapshotID:
		return theirs, nil
	case theirs.Sequence >= head.Sequence:
		return nil, aheadError{theirs.Sequence}
	}
	if slices.ContainsFunc(theirs.Snapshots, func(s snapshot) bool { return s.ID == theirs.CurrentSnapshotID && s.deltaVersion() < 0 }) {
		log.Warn().Msg("another engine wrote to the table through the Iceberg catalog; that is undone, since the Delta log is the truth")
	}
	return tableIn(rest.Post(ctx, c.api, c.tableURL(), commitTable{requirements(theirs), updates(theirs, head)}))
}

func requirements(theirs *metadata) []requirement {
	current := []byte("null")
	if theirs.CurrentSnapshotID > 0 {
		current = fmt.Append(nil, theirs.CurrentSnapshotID)
	}
	return []requirement{
		{Type: "assert-table-uuid", UUID: theirs.UUID},
		{Type: "assert-current-schema-id", SchemaID: &theirs.SchemaID},
		{Type: "assert-ref-snapshot-id", Ref: mainBranch, SnapshotID: current},
	}
}

// updates keeps our field ids, which the manifests have. Schema ids are the catalog's to give.
func updates(theirs, head *metadata) (all []update) {
	schemaID, schema := 0, head.schema()
	if i := slices.IndexFunc(theirs.Schemas, schema.Equals); i >= 0 {
		if schemaID = theirs.Schemas[i].ID; schemaID != theirs.SchemaID {
			all = append(all, update{Action: "set-current-schema", SchemaID: &schemaID})
		}
	} else {
		for _, other := range theirs.Schemas {
			schemaID = max(schemaID, other.ID+1)
		}
		const justAdded = -1
		all = append(all,
			update{Action: "add-schema", Schema: ice.NewSchema(schemaID, schema.Fields()...), LastColumnID: max(theirs.LastColumnID, head.LastColumnID)},
			update{Action: "set-current-schema", SchemaID: new(justAdded)})
	}
	properties := maps.Clone(head.Properties)
	if maps.DeleteFunc(properties, func(key, value string) bool { return theirs.Properties[key] == value }); len(properties) > 0 {
		all = append(all, update{Action: "set-properties", Properties: properties})
	}
	for _, s := range missed(theirs, head) {
		s.SchemaID = schemaID
		all = append(all, update{Action: "add-snapshot", Snapshot: &s})
	}
	all = append(all, update{Action: "set-snapshot-ref", RefName: mainBranch, Type: "branch", SnapshotID: head.CurrentSnapshotID})
	for _, old := range theirs.Snapshots {
		// One at a time, which is all that catalogs on older Java libraries take.
		if !slices.ContainsFunc(head.Snapshots, func(kept snapshot) bool { return kept.ID == old.ID }) {
			all = append(all, update{Action: "remove-snapshots", SnapshotIDs: []int64{old.ID}})
		}
	}
	return all
}

// missed returns the snapshots that lead from the catalog's current one to head's, each the
// child of the one before. Where we have no such line, one overwrite stands for it.
func missed(theirs, head *metadata) []snapshot {
	first := slices.IndexFunc(head.Snapshots, func(s snapshot) bool { return s.Parent != nil && *s.Parent == theirs.CurrentSnapshotID })
	var line []snapshot
	if first >= 0 && head.Snapshots[first].Sequence > theirs.Sequence {
		line = slices.Clone(head.Snapshots[first:])
	}
	if line == nil || slices.ContainsFunc(line, func(s snapshot) bool { return s.SchemaID != head.SchemaID }) {
		s := head.current()
		if s.Parent = nil; theirs.CurrentSnapshotID > 0 {
			s.Parent = &theirs.CurrentSnapshotID
		}
		s.Summary = maps.Clone(s.Summary)
		s.Summary["operation"] = "overwrite"
		line = []snapshot{s}
	}
	for i := range line { // catalogs refuse one that is over a minute older than their own last change
		line[i].Timestamp = max(line[i].Timestamp, theirs.Updated)
	}
	return line
}
