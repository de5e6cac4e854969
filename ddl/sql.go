package ddl

import "strings"

// ParseSQL classifies a statement that creates, alters, drops, renames or
// truncates tables, indexes or a database. It never returns nil: anything else,
// such as a view, has the kind [Unknown]. Change.SQL is always sql itself.
//
// It follows MySQL. A name without a database is in defaultDatabase, or in the
// one that a leading USE selects; a name in two parts is database.table; and
// SCHEMA means DATABASE. Names keep their case.
//
// ALTER TABLE is [RenameTable] if all that it does is rename the table. With
// other clauses too it is [AlterTable], and To has the new name. Text with
// several changes in it is Unknown, so that none is overlooked. So is a
// statement on a temporary table, which may share its name with a real one.
func ParseSQL(sql, defaultDatabase string) *Change {
	p := parser{scanner: scanner{rest: strings.TrimPrefix(sql, "\uFEFF")}, database: defaultDatabase}
	p.advance()
	p.preamble()
	p.change.Kind = p.statement()
	for !p.atEnd() {
		p.advance()
	}
	for p.accept(";") {
	}
	if p.change.Kind == Unknown || p.bad || p.kind != tokenEnd {
		return &Change{Kind: Unknown, Target: Target{Object: Name{Database: p.database}}, SQL: sql}
	}
	change := p.change
	change.SQL = sql
	return &change
}

type parser struct {
	scanner
	database string
	change   Change
	targets  int
	bad      bool // a name is missing
}

// preamble skips what producers put before the statement proper.
func (p *parser) preamble() {
	for {
		switch {
		case p.accept(";"):
		case p.accept("USE"):
			p.database = p.name()
		case p.accept("SET", "STATEMENT"):
			p.skipPast("FOR")
		case p.accept("SET"):
			for !p.atEnd() {
				p.advance()
			}
		default:
			return
		}
	}
}

func (p *parser) statement() Kind {
	switch {
	case p.accept("CREATE"):
		return p.create()
	case p.accept("ALTER"):
		return p.alter()
	case p.accept("DROP"):
		return p.drop()
	case p.accept("RENAME") && p.acceptAny("TABLE", "TABLES"):
		p.list(func() Target {
			from := p.table()
			p.skipWait()
			p.bad = p.bad || !p.accept("TO")
			return Target{Object: from, To: p.table()}
		})
		return RenameTable
	case p.accept("TRUNCATE"):
		p.accept("TABLE")
		p.list(p.tableTarget)
		return TruncateTable
	}
	return Unknown
}

func (p *parser) create() Kind {
	p.accept("OR", "REPLACE")
	for p.acceptAny("ONLINE", "OFFLINE", "UNIQUE", "FULLTEXT", "SPATIAL", "VECTOR", "COLUMNAR", "CLUSTERED", "NONCLUSTERED", "UNLOGGED") {
	}
	switch {
	case p.acceptAny("DATABASE", "SCHEMA"):
		p.accept("IF", "NOT", "EXISTS")
		p.add(p.databaseTarget())
		return CreateDatabase
	case p.accept("TABLE"):
		p.accept("IF", "NOT", "EXISTS")
		p.add(p.tableTarget())
		return CreateTable
	case p.accept("INDEX"):
		p.accept("CONCURRENTLY")
		p.accept("IF", "NOT", "EXISTS")
		if !p.is("ON") {
			p.index()
		}
		p.skipPast("ON")
		p.add(p.tableTarget())
		return CreateIndex
	}
	return Unknown
}

func (p *parser) drop() Kind {
	p.acceptAny("ONLINE", "OFFLINE")
	switch {
	case p.acceptAny("DATABASE", "SCHEMA"):
		p.accept("IF", "EXISTS")
		p.list(p.databaseTarget)
		return DropDatabase
	case p.acceptAny("TABLE", "TABLES"):
		p.accept("IF", "EXISTS")
		p.list(p.tableTarget)
		return DropTable
	case p.accept("INDEX"):
		p.accept("CONCURRENTLY")
		p.accept("IF", "EXISTS")
		owner := p.index()
		for p.accept(",") {
			p.index()
		}
		if p.accept("ON") {
			owner = p.table()
		}
		p.add(Target{Object: owner})
		return DropIndex
	}
	return Unknown
}

func (p *parser) alter() Kind {
	for p.acceptAny("ONLINE", "OFFLINE", "IGNORE") {
	}
	switch {
	case p.acceptAny("DATABASE", "SCHEMA"):
		t := Target{Object: Name{Database: p.database}}
		if !p.atDatabaseOption() {
			t = p.databaseTarget()
		}
		if p.accept("RENAME", "TO") {
			t.To.Database = p.name()
		}
		p.add(t)
		return AlterDatabase
	case p.accept("TABLE"):
		return p.alterTable()
	case p.accept("INDEX"):
		p.accept("IF", "EXISTS")
		owner := p.index()
		if p.accept("ON") {
			owner = p.table()
		}
		p.add(Target{Object: owner})
		return AlterIndex
	}
	return Unknown
}

// atDatabaseOption reports whether ALTER DATABASE has left out the name.
func (p *parser) atDatabaseOption() bool {
	if p.is("DEFAULT", "CHARACTER", "COLLATE", "READ") {
		return true
	}
	// These words are not reserved. As an option, one has a single value.
	ahead := p.scanner
	if !ahead.acceptAny("CHARSET", "ENCRYPTION", "COMMENT") {
		return false
	}
	return !ahead.is("DEFAULT", "CHARACTER", "CHARSET", "COLLATE", "READ", "ENCRYPTION", "COMMENT")
}

func (p *parser) alterTable() Kind {
	p.accept("IF", "EXISTS")
	t := p.tableTarget()
	p.skipWait()
	kind := RenameTable
	var exchanged []Target
	for more := true; more; more = p.skipPast(",") {
		switch {
		case p.is("ALGORITHM", "LOCK"):
		case p.accept("RENAME") && !p.is("COLUMN", "INDEX", "KEY", "CONSTRAINT"):
			explicit := p.acceptAny("TO", "AS", "=")
			if to := p.table(); explicit || !p.is("TO") { // RENAME a TO b is PostgreSQL's, for a column
				t.To = to
				continue
			}
			kind = AlterTable
		case p.accept("EXCHANGE", "PARTITION"):
			if kind = AlterTable; p.skipPast("WITH") && p.accept("TABLE") {
				exchanged = append(exchanged, Target{Object: p.table()})
			}
		default:
			kind = AlterTable
		}
	}
	p.add(t)
	p.change.More = exchanged
	if t.To == (Name{}) {
		return AlterTable
	}
	return kind
}

// skipWait skips MariaDB's lock timeout.
func (p *parser) skipWait() {
	if !p.accept("NOWAIT") && p.accept("WAIT") {
		p.advance()
	}
}

func (p *parser) add(t Target) {
	if p.targets++; p.targets == 1 {
		p.change.Target = t
	} else {
		p.change.More = append(p.change.More, t)
	}
}

func (p *parser) list(item func() Target) {
	for p.add(item()); !p.bad && p.accept(","); {
		p.add(item())
	}
}

func (p *parser) databaseTarget() Target { return Target{Object: Name{Database: p.name()}} }

// tableTarget reads a table with PostgreSQL's optional ONLY and *.
func (p *parser) tableTarget() Target {
	// To MySQL "only" is a name, which a clause or nothing follows.
	if ahead := p.scanner; ahead.accept("ONLY") && (ahead.kind == tokenName || ahead.kind == tokenWord && !ahead.is(
		"ADD", "ALTER", "AS", "CASCADE", "CHANGE", "CONVERT", "DROP", "ENGINE", "LIKE", "MODIFY", "RENAME", "RESTRICT", "SELECT")) {
		p.scanner = ahead
	}
	t := Target{Object: p.table()}
	p.accept("*")
	return t
}

// index records an index, and returns the database and schema that its name gives.
func (p *parser) index() Name {
	n := p.table()
	p.change.Indexes = append(p.change.Indexes, Index{Name: n.Table})
	n.Table = ""
	return n
}

func (p *parser) table() Name {
	n := Name{Database: p.database, Table: p.name()}
	if p.accept(".") {
		n.Database, n.Table = n.Table, p.name()
	}
	if p.accept(".") {
		n.Schema, n.Table = n.Table, p.name()
	}
	return n
}

func (p *parser) name() string {
	name := p.identifier()
	p.bad = p.bad || name == ""
	return name
}
