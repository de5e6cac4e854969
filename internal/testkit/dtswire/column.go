package dtswire

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// class groups the MySQL types that travel alike.
type class uint8

const (
	classInt class = iota
	classBit
	classYear
	classFloat
	classDecimal
	classChar
	classLabel // ENUM and SET
	classJSON
	classBinary
	classDate
	classTime
	classDateTime
	classTimestamp
)

type baseType struct {
	class class
	code  int // the binlog's type code
	width int // of a number, in bytes
}

var baseTypes = map[string]baseType{
	"tinyint": {classInt, 1, 1}, "smallint": {classInt, 2, 2}, "mediumint": {classInt, 9, 3},
	"int": {classInt, 3, 4}, "integer": {classInt, 3, 4}, "bigint": {classInt, 8, 8},
	"bit": {classBit, 16, 8}, "year": {classYear, 13, 2},
	"float": {classFloat, 4, 4}, "double": {classFloat, 5, 8},
	"decimal": {classDecimal, 246, 0}, "numeric": {classDecimal, 246, 0},
	"char": {classChar, 254, 0}, "varchar": {classChar, 15, 0},
	"tinytext": {classChar, 252, 0}, "text": {classChar, 252, 0},
	"mediumtext": {classChar, 252, 0}, "longtext": {classChar, 252, 0},
	"enum": {classLabel, 247, 0}, "set": {classLabel, 248, 0}, "json": {classJSON, 245, 0},
	"binary": {classBinary, 254, 0}, "varbinary": {classBinary, 15, 0},
	"tinyblob": {classBinary, 252, 0}, "blob": {classBinary, 252, 0},
	"mediumblob": {classBinary, 252, 0}, "longblob": {classBinary, 252, 0}, "geometry": {classBinary, 255, 0},
	"date": {classDate, 10, 0}, "time": {classTime, 19, 0},
	"datetime": {classDateTime, 18, 0}, "timestamp": {classTimestamp, 17, 0},
}

// column is a Column with its type taken apart.
type column struct {
	Column
	baseType
	base             string
	unsigned         bool
	precision, scale int // the numbers in the type's parentheses
}

func parseColumn(c Column) (column, error) {
	head, args, _ := strings.Cut(strings.ToLower(c.Type), "(")
	args, _, _ = strings.Cut(args, ")")
	base, _, _ := strings.Cut(strings.TrimSpace(head), " ")
	t, ok := baseTypes[base]
	if !ok {
		return column{}, fmt.Errorf("column %q has the unknown type %q", c.Name, c.Type)
	}
	col := column{Column: c, baseType: t, base: base}
	col.Charset = cmp.Or(c.Charset, "utf8mb4")
	col.unsigned = t.class == classBit || t.class == classInt && strings.Contains(strings.ToLower(c.Type), "unsigned")
	precision, scale, _ := strings.Cut(args, ",")
	col.precision, _ = strconv.Atoi(strings.TrimSpace(precision)) // 0 for labels, or for nothing
	col.scale, _ = strconv.Atoi(strings.TrimSpace(scale))
	if t.class >= classDate && (col.precision < 0 || col.precision > 6) {
		return column{}, fmt.Errorf("column %q has a precision outside 0 to 6", c.Name)
	}
	return col, nil
}
