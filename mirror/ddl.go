package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/ddl"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// This file decides whether a schema change is made in place, leads to a load, or has been made already.

func (s *store) changeSchema(ctx context.Context, e *codec.Event, last lastStep) error {
	if isHarmless(e.DDL) {
		return s.transact(ctx, last(func(*txn) (int, error) { return 0, nil }))
	}
	fits, err := s.repeatChange(ctx, e)
	if err == nil {
		err = s.alter(ctx, last(func(x *txn) (int, error) { return 0, x.changeSchema(e, fits) }))
	}
	if errors.Is(err, target.ErrRefused) || errors.Is(err, target.ErrReshaped) {
		return &ChangeError{Table: e.DDL.Object, Position: e.Pos.String(), Problem: fmt.Sprintf("the change %s failed: %v", e.DDL.Kind, err)}
	}
	return err
}

// rowless matches the statements that package ddl leaves Unknown, and that change no table's rows or columns.
var rowless = regexp.MustCompile(`(?is)^(\s|/\*([^!*][^*]*)?\*+([^/*][^*]*\*+)*/|/\*!\d*|\*/|(--|#)[^\n]*\n|USE\s[^;]*;|SET\s+STATEMENT\s.*?\sFOR\s)*(` +
	`(CREATE|ALTER|DROP|RENAME)(\s|\*/|/\*!\d*|OR\s+REPLACE|ALGORITHM\s*=\s*\w+|DEFINER\s*=\s*\S+|SQL\s+SECURITY\s+\w+|AGGREGATE|UNDO|GLOBAL)+` +
	`(VIEW|TRIGGER|PROCEDURE|FUNCTION|EVENT|USER|ROLE|SEQUENCE|TEMPORARY|TABLESPACE|SERVER|PLACEMENT|RESOURCE|SPATIAL\s+REFERENCE|INSTANCE)|` +
	`GRANT|REVOKE|ANALYZE|OPTIMIZE|REPAIR|FLUSH|BEGIN|COMMIT|RELEASE|XA\s+(START|END|PREPARE|COMMIT)|SET\s+(PASSWORD|DEFAULT\s+ROLE)|COMMENT|SAVEPOINT|INSTALL|UNINSTALL)\b`)

// isHarmless reports a change that leaves the copy as it is.
func isHarmless(c *ddl.Change) bool {
	switch {
	case c.Existing, c.Inferred: // the rows say as much
		return true
	case c.Rows != "", c.DropsPrimaryKey:
		return false
	case c.Kind == ddl.Unknown:
		return rowless.MatchString(c.SQL)
	case c.Kind == ddl.AlterTable:
		return c.Understood && len(c.Columns)+len(c.PrimaryKey) == 0 && c.To.Table == ""
	}
	return slices.Contains([]ddl.Kind{
		ddl.CreateDatabase, ddl.AlterDatabase, ddl.CreateIndex, ddl.AlterIndex, ddl.DropIndex,
		ddl.ShardCollection, ddl.ReshardCollection, ddl.RefineCollectionShardKey,
	}, c.Kind)
}

// schemaChange is one DDL in one transaction.
type schemaChange struct {
	*txn
	*ddl.Change
	event *codec.Event
	// named has the entry of each copied table that it names. A database's own entry is among them.
	named map[codec.Name]*table
	// tables are those, and all that are in its databases, each once.
	tables []*table
	// unclear reports a name that may or may not be that of a copied table.
	unclear bool
	own     *statement
	resent  bool
}

func (x *txn) changeSchema(e *codec.Event, fits bool) error {
	d := &schemaChange{txn: x, Change: e.DDL, event: e, named: map[codec.Name]*table{}, own: x.newStatement(e)}
	if respelled, err := d.respell(); respelled || err != nil {
		return err
	}
	if err := d.findTables(); err != nil || len(d.tables) == 0 {
		return err
	}
	isCopy, err := d.matchCopy()
	switch {
	case err != nil:
	case x.isDone(e):
		created := d.named[d.Object] != nil && d.named[d.Object].Created
		err = d.forEach(func(t *table) error { return x.takeAsDone(t, e) })
		if to := d.named[d.To]; to != nil && to.Exists && created { // it has been renamed by hand
			to.Created = true
		}
	case isCopy:
	case !fits:
		err = d.reloadAll(otherOptions)
	default:
		if err = d.forEach(func(t *table) error { return x.mendShape(t, e) }); err == nil {
			err = d.apply()
		}
	}
	if err == nil && !isCopy && !d.resent && !changesCollection(d.Change) {
		for _, t := range d.tables {
			t.Recent = newest(append(t.Recent, new(*d.own)))
		}
	}
	return err
}

// respell makes a rename that the target, ignoring letter case, takes for none. It reports false for any other change.
func (d *schemaChange) respell() (bool, error) {
	from, _ := d.driver.Place(d.Object)
	to, _ := d.driver.Place(d.To)
	t := d.entryAt(from)
	if d.To.Table == "" || from != to || len(d.More)+len(d.Columns) > 0 || t == nil || t.Name != d.Object {
		return false, nil
	}
	copied, err := d.options.copies(d.To)
	if copied {
		t.Name = d.To
	}
	return copied, err
}

func (d *schemaChange) forEach(fn func(*table) error) error {
	for _, t := range d.tables {
		if err := fn(t); err != nil {
			return err
		}
	}
	return nil
}

func (d *schemaChange) findTables() error {
	for _, name := range d.Names() {
		mayBe := func(part, whole string) bool { return part == "" || strings.EqualFold(part, whole) }
		names := d.known(func(t *table) bool {
			return d.mayKeep(t) && (t.Exists || name.Table == "") &&
				mayBe(name.Database, t.Name.Database) && mayBe(name.Schema, t.Name.Schema) && mayBe(name.Table, t.Name.Table)
		})
		names = slices.DeleteFunc(names, func(n codec.Name) bool { return n != name && slices.Contains(d.Names(), n) }) // the server tells the two apart
		isExact := func(n codec.Name) bool { return n == name || name.Table == "" && n.Database == name.Database }
		// Only MySQL may ignore letter case, and only its statements leave a database out.
		if exact := slices.DeleteFunc(slices.Clone(names), func(n codec.Name) bool { return !isExact(n) }); len(exact) > 0 || d.SQL == "" && name.Database != "" {
			names = exact
		} else if len(names) > 0 || name.Database == "" {
			d.unclear = d.unclear || len(names) > 0 || d.To.Table != ""
			name = codec.Name{}
		}
		if name != (codec.Name{}) {
			names = append(names, name)
		}
		for _, n := range names {
			copied, err := d.options.copies(n)
			if err != nil {
				return err
			}
			if !copied {
				continue
			}
			t, err := d.table(n)
			if errors.Is(err, target.ErrRefused) && d.isDone(d.event) {
				continue
			} else if err != nil {
				return err
			}
			if n == name {
				d.named[n] = t
			}
			if !slices.Contains(d.tables, t) {
				d.tables = append(d.tables, t)
			}
		}
	}
	return nil
}

// matchCopy reports whether the change has been made already, as that of another shard or partition.
func (d *schemaChange) matchCopy() (isCopy bool, err error) {
	shard, crossed := d.event.Source.Shard, false
	isPlaced := d.own.At != "" || d.event.Flags.Has(codec.Repeat) // or it may be the same statement, run again
	for _, t := range d.tables {
		if i := slices.IndexFunc(t.Recent, func(s *statement) bool { return s.Sum == d.own.Sum && s.At == d.own.At && isPlaced }); i >= 0 {
			isCopy, d.resent = isCopy || t.Recent[i].Lane != d.lane, true
		} else if i := slices.IndexFunc(t.Recent, func(s *statement) bool { return s.Sum == d.own.Sum && s.awaits(shard) }); i >= 0 {
			s := t.Recent[i]
			isCopy, crossed, s.Shards = true, crossed || slices.Contains(s.Crossed, shard), append(s.Shards, shard)
		}
	}
	if crossed {
		err = d.reloadAll(fmt.Sprintf("a shard sent rows from before the change %s after another shard had made it", d.Kind))
	}
	return isCopy, err
}

// reloadAll has the change's tables loaded again. It spares those that the stream has shown nothing
// of, and that the change gives no rows from one that it has: the producer may not capture them at all.
func (d *schemaChange) reloadAll(problem string) error {
	isShown := func(t *table) bool { return t.Exists || len(t.Lanes) > 0 || t.Reload != 0 || t.Vanished }
	passesRows := (d.To.Table != "" || d.Rows == ddl.RowsMoved) && slices.ContainsFunc(d.tables, isShown)
	return d.forEach(func(t *table) error {
		if isShown(t) || passesRows {
			return d.reload(t, d.event, problem)
		}
		t.Applied = d.newApplied(d.event)
		return nil
	})
}

func (d *schemaChange) apply() error {
	t := d.named[d.Object]
	switch {
	case d.unclear:
		return d.reloadAll(fmt.Sprintf("the change %s may be of this table, but names it with no database or in another letter case", d.Kind))
	case d.Rows != "":
		return d.reloadAll(fmt.Sprintf("the change %s has %s rows, which the stream has no events for", d.Kind, d.Rows))
	case changesCollection(d.Change):
		return d.changeCollection(t, d.Change)
	case d.Kind == ddl.CreateTable:
		return d.createTable(t)
	case d.Kind == ddl.AlterTable && d.Understood:
		if t != nil {
			if err := d.alterTable(t); err != nil {
				return err
			}
		}
		if d.To.Table == "" {
			return nil
		}
		return d.inPlace(d.renameTables)
	case d.Kind == ddl.RenameTable, d.Kind == ddl.RenameCollection:
		return d.inPlace(d.renameTables)
	case d.Kind == ddl.TruncateTable, d.Kind == ddl.DropTable, d.Kind == ddl.Drop, d.Kind == ddl.DropDatabase:
		remove := d.drop
		if d.Kind == ddl.TruncateTable {
			remove = d.truncate
		}
		if err := d.forEach(func(t *table) error { return d.checkOwn(t, d.event, "drop or empty it") }); err != nil {
			return err
		}
		return d.inPlace(func() error { return d.forEach(func(t *table) error { return remove(t, d.event) }) })
	}
	return d.reloadAll(fmt.Sprintf("what the change %s does to it is not known", d.Kind))
}

// inPlace makes a change that moves or removes rows, if that is in order with the rows of all its tables.
func (d *schemaChange) inPlace(change func() error) error {
	d.own.Destroys = true
	ordered, err := d.checkOrder()
	if err != nil || !ordered {
		return err
	}
	return change()
}

// checkOrder reports whether the change is in order with its tables' rows. If not, it has them loaded again.
func (d *schemaChange) checkOrder() (bool, error) {
	if err := d.forEach(func(t *table) error { return d.checkApplied(t, d.event) }); err != nil {
		return false, err
	}
	if slices.ContainsFunc(d.tables, func(t *table) bool { return t.Reload == d.nextVersion() || !d.isOrdered(t, d.event) }) {
		return false, d.reloadAll(fmt.Sprintf("the change %s is in no order with its rows, which came through other partitions or were read ahead from the source", d.Kind))
	}
	for _, t := range d.tables {
		t.Applied, t.Lanes = d.newApplied(d.event), nil
	}
	return true, nil
}

func (d *schemaChange) renameTables() error {
	if d.resent { // the names have moved on since
		return d.reloadAll("the producer has sent a rename again")
	}
	for _, names := range append([]ddl.Target{d.Target}, d.More...) {
		from, to := d.named[names.Object], d.named[names.To]
		var err error
		if to != nil {
			err = d.discover(to)
		}
		switch {
		case err != nil, from == to:
		case to == nil:
			err = d.drop(from, d.event)
		case from == nil:
			err = d.reload(to, d.event, "a table that is not copied has been given its name")
		case to.Exists && !from.Exists && d.carriedOver && d.source == nil:
			// It was made just before a crash. To repeat it would drop the table.
		case to.Exists && (!d.ReplacesTo && d.Kind != ddl.RenameCollection || !from.Exists && d.source != nil):
			return cmp.Or(d.checkOwn(to, d.event, "replace it"), d.reloadAll("a rename's new name is taken in the copy"))
		case !from.Filled && to.WasFilled: // as at the end of an online schema change
			return d.reloadAll("a table that the stream has shown no rows of, and may not capture, has been given the name of one that is copied")
		default:
			if err = d.drop(to, d.event); err == nil {
				err = d.rename(from, to)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
