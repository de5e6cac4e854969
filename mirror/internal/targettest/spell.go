package targettest

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// spell returns a line for each row. Two lines differ only if the rows differ by more than a database may change them.
func (r *rig) spell(t *target.Table, rows []target.Row) []string {
	_, documents := r.driver.(target.DocumentDriver)
	lines := make([]string, len(rows))
	for i, row := range rows {
		for j, cell := range row {
			switch {
			case cell == nil:
				lines[i] += "NULL "
			case documents:
				lines[i] += canonical(cell) + " "
			default:
				lines[i] += strconv.Quote(normalCell(t.Columns[j].Type, string(cell))) + " "
			}
		}
	}
	return lines
}

// canonical spells a document of Extended JSON with all its types.
func canonical(cell []byte) string {
	var document bson.Raw
	err := bson.UnmarshalExtJSON(cell, false, &document)
	if err == nil {
		cell, err = bson.MarshalExtJSON(document, true, false)
	}
	if err != nil {
		return "not a document: " + string(cell)
	}
	return string(cell)
}

var zerosEndingFraction = regexp.MustCompile(`(?:(\.\d*[1-9])0*|\.0*)(Z?)$`)

func normalCell(t target.Type, cell string) string {
	switch t.Class {
	case target.Float:
		if f, err := strconv.ParseFloat(cell, t.Size); err == nil {
			return strconv.FormatFloat(f, 'g', -1, t.Size)
		}
	case target.Decimal, target.Time, target.DateTime, target.Instant:
		return zerosEndingFraction.ReplaceAllString(cell, "$1$2")
	case target.JSON:
		if t.Native != "" {
			return jsonTokens(cell)
		}
	}
	return cell
}

// jsonTokens spells JSON with no regard to its spaces and escapes. Members keep their order.
func jsonTokens(text string) string {
	if !json.Valid([]byte(text)) {
		return "not JSON: " + text
	}
	var b strings.Builder
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	for token, err := d.Token(); err == nil; token, err = d.Token() {
		if s, ok := token.(string); ok {
			token = strconv.Quote(s)
		}
		fmt.Fprint(&b, token, " ")
	}
	return b.String()
}
