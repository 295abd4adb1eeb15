package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakefeed/lakefeed/internal/change"
	"github.com/lakefeed/lakefeed/internal/plan/drift"
)

// derivation is how much of the decision's schema the target's own files can give.
type derivation struct {
	// after is the target with its columns renamed, widened and hashed, and without those that are hidden now.
	after Target
	// values has the columns whose name, type or values change, by their new names.
	values  map[string]change.Values
	hashes  []Rehash
	removed []string
	// displaced has the dropped columns that get new names.
	displaced []change.Column
	// widened has the target's columns that the source has widened, and added the ids of those that it lacks.
	widened []change.Column
	added   []int32
	// drops means that the source no longer gives a column that it gave.
	drops bool
	// lacking means that only a load gives the right values of a column that the target has, or the right key.
	lacking bool
}

func (d derivation) rewrites() bool { return len(d.values)+len(d.removed) > 0 }

// idsHold is false where an id may have come to mean another column: in a view, or a table that was made anew or restored.
func (p *planner) idsHold() bool {
	return p.Source.SameObject && p.Source.Break == "" && !p.Source.View
}

// derive follows columns by their ids, since names can be swapped or used again. But a
// key column that was replaced by another of its name still names the same rows of a history.
func (p *planner) derive() derivation {
	t, goal := p.Target, p.d.Schema
	d := derivation{after: t, values: map[string]change.Values{}}
	heirs := heirsOf(t.Schema, goal, p.idsHold())
	if slices.ContainsFunc(t.Schema.Key, func(k change.KeyPart) bool { return heirs[k.Column] < 0 }) {
		heirs = heirsOf(t.Schema, goal, false)
	}
	d.after.Stored, d.after.Schema = nil, change.Schema{Key: slices.Clone(t.Schema.Key)}
	for i, c := range t.Stored {
		own, part := i < len(heirs), slices.IndexFunc(t.Schema.Key, func(k change.KeyPart) bool { return k.Column == i })
		if d.drops = d.drops || own && heirs[i] < 0 && !c.Dropped; own && heirs[i] >= 0 {
			c = p.carry(&d, c, goal.Columns[heirs[i]], part)
		} else if part < 0 && p.leaves(&d, c) {
			continue
		} else if slices.ContainsFunc(heirs, func(j int) bool { return j >= 0 && strings.EqualFold(goal.Columns[j].Name, c.Name) }) {
			c = d.displace(c, slices.Concat(t.Stored, goal.Columns))
			own = true
		}
		if part >= 0 {
			d.after.Schema.Key[part].Column = len(d.after.Stored)
		}
		if d.after.Stored = append(d.after.Stored, c); own {
			d.after.Schema.Columns = append(d.after.Schema.Columns, c)
		}
	}
	d.after.History.Key = d.after.Schema.Key
	for j, c := range goal.Columns {
		if !c.Dropped && !slices.Contains(heirs, j) {
			d.added = append(d.added, c.ID)
			d.lacking = d.lacking || slices.ContainsFunc(d.after.Stored, func(old change.Column) bool { return strings.EqualFold(old.Name, c.Name) })
		}
	}
	d.lacking = d.lacking || !slices.EqualFunc(d.after.Schema.Key, goal.Key, func(was, now change.KeyPart) bool {
		return was.Fold == now.Fold && d.after.Stored[was.Column].Name == goal.Columns[now.Column].Name
	})
	return d
}

// displace finds another name for a column that a history's old rows still need, when a renamed one takes its own.
func (d *derivation) displace(c change.Column, others []change.Column) change.Column {
	name := c.Name + "_dropped"
	for n := 2; slices.ContainsFunc(others, func(other change.Column) bool { return strings.EqualFold(other.Name, name) }); n++ {
		name = fmt.Sprintf("%s_dropped_%d", c.Name, n)
	}
	d.values[name] = change.Values{From: c.Name}
	c.Name, c.Source, c.Dropped = name, name, true
	d.displaced = append(d.displaced, c)
	return c
}

// heirsOf returns, for each old column, the index of the one that takes its values, or -1.
func heirsOf(old, goal change.Schema, ids bool) []int {
	heirs, taken := slices.Repeat([]int{-1}, len(old.Columns)), make([]bool, len(goal.Columns))
	for _, follows := range []func(was, now change.Column) bool{
		func(was, now change.Column) bool {
			return ids && !was.Dropped && was.ID == now.ID && was.Companion == now.Companion
		},
		func(was, now change.Column) bool { return strings.EqualFold(was.Name, now.Name) },
	} {
		for i, was := range old.Columns {
			for j, now := range goal.Columns {
				if heirs[i] < 0 && !taken[j] && !now.Dropped && follows(was, now) {
					heirs[i], taken[j] = j, true
				}
			}
		}
	}
	return heirs
}

// carry returns an old column as near to its heir as its values can be brought. part is its place in the key, or -1.
func (p *planner) carry(d *derivation, old, heir change.Column, part int) change.Column {
	next, hashes := old, false
	next.Name, next.Source = heir.Name, heir.Source
	same := old.ID == heir.ID && !old.Dropped
	kept := same && drift.KeepsValues(old.SourceType, heir.SourceType)
	hashed := slices.ContainsFunc(p.Source.Hidden, func(h change.HiddenColumn) bool { return h.ID == heir.ID && h.How == change.Hashed })
	switch was, known := p.wasHashed(old); {
	case hashed && !was:
		// A history that was hashed, and then published, has both kinds of values.
		mixed := known && old.Hashing != change.HashAsWritten
		kept = kept && known && !mixed && StoredWhole(old)
		// Other hashes than the source's would part a key from its history.
		if hashes = kept || part < 0 && (mixed || old.Hashing == change.HashAsWritten); !hashes {
			break
		}
		if !known && !p.newlyHashed(old) {
			heir.Hashing = old.Hashing
		}
		next.Type, next.Hashing = heir.Type, heir.Hashing
		if d.hashes = append(d.hashes, Rehash{Stored: old, Column: heir, Doubtful: !known || mixed}); part >= 0 {
			d.after.Schema.Key[part].Fold = change.FoldNone
		}
	case hashed != was:
		kept = false
	case old.Type == heir.Type:
	case old.Type.FitsIn(heir.Type):
		if next.Type = heir.Type; heir.Type.Kind != change.Timestamp && heir.Type.Kind != change.TimestampNTZ {
			kept, d.widened = same, append(d.widened, old)
		}
	default:
		kept = false
	}
	if d.lacking = d.lacking || !kept; hashes || next.Name != old.Name || next.Type != old.Type {
		d.values[next.Name] = change.Values{From: old.Name}
	}
	return next
}

// StoredWhole reports whether a column's stored values have all that tells the source's apart.
func StoredWhole(c change.Column) bool {
	return !slices.Contains([]string{"sql_variant", "datetime2(7)", "datetimeoffset(7)"}, c.SourceType)
}

// leaves reports whether the values of a column without an heir go. Left in place, they would
// pass for current ones. Only history keeps them, unless the settings have come to hide them.
func (p *planner) leaves(d *derivation, old change.Column) bool {
	hidden := (!old.Dropped || p.newSettings()) && slices.ContainsFunc(p.Source.Hidden, func(h change.HiddenColumn) bool {
		hashedBefore := h.How == change.Hashed && (!p.Target.HashesKnown || hasName(p.Target.Hashed, h.Name))
		return !hashedBefore && (p.Source.SameObject && !p.Source.View && h.ID == old.ID || strings.EqualFold(h.Name, old.Source))
	})
	if !hidden && p.Target.History.Mode != "" {
		return false
	}
	if !old.Dropped && slices.ContainsFunc(p.d.Schema.Columns, func(c change.Column) bool { return c.Dropped && c.Name == old.Name }) {
		d.values[old.Name] = change.Values{}
	}
	if hidden {
		d.removed = append(d.removed, old.Name)
	}
	return true
}

// wasHashed reports whether a stored column has hashes under the present hash_key, and whether that is known.
func (p *planner) wasHashed(c change.Column) (hashed, known bool) {
	t := p.Target
	if c.Type.Kind != change.String || !t.HashesKnown {
		return false, c.Type.Kind != change.String
	}
	return slices.ContainsFunc(t.Hashed, func(name string) bool {
		// As in the source, a name means the column of that very spelling, if there is one.
		return name == c.Source || strings.EqualFold(name, c.Source) &&
			!slices.ContainsFunc(t.Schema.Columns, func(other change.Column) bool { return other.Source == name })
	}), true
}
