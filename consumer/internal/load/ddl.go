package load

import (
	"fmt"
	"slices"
	"time"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/ddl"
)

// The source is ahead of the stream. A read that ran after a DDL gave rows which the DDL then
// spoils when it comes: it moves them, empties their table, or changes columns that they never had.

const (
	// clockSlack allows for a DDL that readers see a moment before the time that it bears.
	clockSlack = time.Second
	// maxExtraBytes bounds the names in a commit's metadata.
	maxExtraBytes = 600
)

// SchemaChange notes the loads that a DDL calls for, and reports whether there are any. Its partition must have its turn, by [Loader.MayWrite].
// With sinkJudges, the sink will request what added and redefined columns call for.
func (l *Loader) SchemaChange(e *codec.Event, sinkJudges bool) (bool, error) {
	c := e.DDL
	if c.Existing {
		return false, nil
	}
	at := millis(e.Source.Time.Add(-clockSlack))
	d := ddlEffect{before: l.state, state: l.state, scannedAhead: l.state.Scanned >= at, readAhead: l.state.Read >= at}
	if c.Rows != "" || c.Kind == ddl.RecoverTable || c.Kind == ddl.RecoverDatabase || c.Kind == ddl.CopyDatabase {
		for _, name := range c.Names() { // the stream has no events for those rows
			d.loadListed(name)
		}
	}
	for _, t := range append([]ddl.Target{c.Target}, c.More...) {
		renames := t.To.Table != ""
		switch ahead := d.ranAhead(t.Object); {
		case renames && (ahead || d.isOwed(t.Object) || len(l.missing) > 0): // or another member has looked its rows up
			d.load(t.To)
		case renames: // the copy may never have had the rows under their old name
			d.loadListed(t.To)
		case ahead && changesColumns(c) && (!sinkJudges || !keepsColumnsAndKey(c)):
			d.load(t.Object)
		}
		if (renames || empties(c.Kind)) && d.scanRanAhead(t.Object) {
			d.loadListed(t.Object)
		}
	}
	if d.state.extraBytes() > maxExtraBytes {
		return false, fmt.Errorf("after a DDL, %d tables that are not in Config.Tables need a load, which is more than a commit can name; list them, such as %q",
			len(d.state.Extra), Name(d.state.Extra[len(d.state.Extra)-1]))
	}
	if d.changed {
		l.change(d.state)
	}
	return d.changed, nil
}

func changesColumns(c *ddl.Change) bool {
	return c.Kind == ddl.AlterTable && (!c.Understood || len(c.Columns) > 0 || c.DropsPrimaryKey || len(c.PrimaryKey) > 0)
}

// keepsColumnsAndKey reports an ALTER TABLE that is known to rename and drop no column, and to leave the key alone.
func keepsColumnsAndKey(c *ddl.Change) bool {
	for _, change := range c.Columns {
		switch change.Op {
		case ddl.AddColumn, ddl.RedefineColumn, ddl.SetType, ddl.SetNull, ddl.SetDefault, ddl.SetVisibility:
			if change.Column.Name != change.Name {
				return false
			}
		default:
			return false
		}
	}
	return c.Understood && !c.DropsPrimaryKey && len(c.PrimaryKey) == 0
}

func empties(k ddl.Kind) bool {
	return k == ddl.Drop || k == ddl.DropTable || k == ddl.TruncateTable || k == ddl.DropDatabase
}

// ddlEffect works out the state after one DDL.
type ddlEffect struct {
	before, state           state
	scannedAhead, readAhead bool // of any table
	changed                 bool
}

func namedBy(name codec.Name) func(codec.Name) bool {
	return func(table codec.Name) bool { return mayName(name, table) }
}

// scanRanAhead does not go by the clock for a scan in progress, whose newest chunks a crash may have left unrecorded.
func (d *ddlEffect) scanRanAhead(name codec.Name) bool {
	scan := d.before.Scan
	return scan != nil && mayName(name, Name(scan.Table)) || d.scannedAhead && slices.ContainsFunc(d.before.listed, namedBy(name))
}

func (d *ddlEffect) ranAhead(name codec.Name) bool { return d.readAhead || d.scanRanAhead(name) }

func (d *ddlEffect) isOwed(name codec.Name) bool {
	return slices.ContainsFunc(d.state.owed(), namedBy(name))
}

// loadListed owes a load of the tables with that name which are listed or being scanned, and reports whether there are any.
func (d *ddlEffect) loadListed(name codec.Name) bool {
	listed, scan := slices.ContainsFunc(d.state.listed, namedBy(name)), d.state.Scan
	if listed || scan != nil && mayName(name, Name(scan.Table)) {
		d.state, d.changed = d.state.owing(namedBy(name)), true
		return true
	}
	return false
}

func (d *ddlEffect) load(table codec.Name) {
	if !d.loadListed(table) && table.Table != "" {
		d.state, d.changed = d.state.withExtra(Stored(table)), true
	}
}
