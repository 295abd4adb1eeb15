package iceberg

import (
	"fmt"
	"slices"

	ice "github.com/apache/iceberg-go"

	"github.com/lakefeed/lakefeed/internal/format/delta"
)

var types = map[delta.Type]ice.Type{
	delta.Boolean: ice.PrimitiveTypes.Bool, delta.Short: ice.PrimitiveTypes.Int32, delta.Integer: ice.PrimitiveTypes.Int32,
	delta.Long: ice.PrimitiveTypes.Int64, delta.Float: ice.PrimitiveTypes.Float32, delta.Double: ice.PrimitiveTypes.Float64,
	delta.Date: ice.PrimitiveTypes.Date, delta.Timestamp: ice.PrimitiveTypes.TimestampTz, delta.TimestampNTZ: ice.PrimitiveTypes.Timestamp,
	delta.String: ice.PrimitiveTypes.String, delta.Binary: ice.PrimitiveTypes.Binary,
}

func typeOf(f delta.Field) (ice.Type, error) {
	if precision, scale, ok := f.Type.Decimal(); ok {
		return ice.DecimalTypeOf(precision, scale), nil
	}
	if t, ok := types[f.Type]; ok {
		return t, nil
	}
	return nil, fmt.Errorf("column %s has the type %s, which lakefeed does not write; reload the table with lakefeed resync", f.Name, f.Type)
}

// evolve makes the current schema that of the Delta table. A column keeps its id
// for as long as it keeps its name, and its type or a wider one.
//
// The Parquet files have no field ids, so readers go by the name mapping, of which
// a table has only one. When a name passes to a new id, earlier snapshots would
// read that column as NULL, so they expire.
func (m *metadata) evolve(columns delta.Schema) error {
	old, fields := m.schema(), make([]ice.NestedField, len(columns))
	for i, c := range columns {
		t, err := typeOf(c)
		if err != nil {
			return err
		}
		if old != nil {
			if f, found := fieldNamed(old, c.Name); found && promotes(f.Type, t) {
				f.Type = t
				fields[i] = f
				continue
			}
		}
		m.LastColumnID++
		fields[i] = ice.NestedField{ID: m.LastColumnID, Name: c.Name, Type: t}
		if slices.ContainsFunc(m.Schemas, func(s *ice.Schema) bool { _, taken := fieldNamed(s, c.Name); return taken }) {
			m.Snapshots = nil
		}
	}
	next := ice.NewSchema(0, fields...)
	if old != nil {
		if old.Equals(next) {
			return nil
		}
		next.ID = old.ID + 1
	}
	m.Schemas, m.SchemaID = append(m.Schemas, next), next.ID
	return nil
}

// promotes reports whether Iceberg lets a column of one type be read as another.
func promotes(from, to ice.Type) bool {
	switch from := from.(type) {
	case ice.Int32Type:
		return to.Equals(from) || to.Equals(ice.PrimitiveTypes.Int64)
	case ice.Float32Type:
		return to.Equals(from) || to.Equals(ice.PrimitiveTypes.Float64)
	case ice.DecimalType:
		wider, ok := to.(ice.DecimalType)
		return ok && wider.Scale() == from.Scale() && wider.Precision() >= from.Precision()
	default:
		return to.Equals(from)
	}
}

// fieldNamed takes the name as it is, where the library would take a dot for nesting.
func fieldNamed(s *ice.Schema, name string) (ice.NestedField, bool) {
	for i := range s.NumFields() {
		if f := s.Field(i); f.Name == name {
			return f, true
		}
	}
	return ice.NestedField{}, false
}

// nameMapping covers dropped columns too, for as long as a snapshot has them.
func nameMapping(schemas []*ice.Schema) ice.NameMapping {
	var mapping ice.NameMapping
	seen := map[int]bool{}
	for _, s := range schemas {
		for _, f := range s.Fields() {
			if !seen[f.ID] {
				seen[f.ID], mapping = true, append(mapping, ice.MappedField{FieldID: &f.ID, Names: []string{f.Name}})
			}
		}
	}
	return mapping
}
