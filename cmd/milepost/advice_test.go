package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// goName matches the Go name of a setting that has a flag, or that of one the command should not advise.
var goName = regexp.MustCompile(`\b(Accept(Unknown|DataLoss)|(Heartbeat|Checkpoint)When|CheckpointEvery|AlignDDL|DropRepeats|UntilEnd|RetryFor|` +
	`DeadLetter|TopicPattern|InstanceID|CallTimeout|SessionTimeout|StopGrace|MessageBytes|WholeInstance|TimeZone|SharedTopic|Placeholder|Compressed|Scope|Earliest|ReloadOnLoss|LoadRate|ChunkBytes)\b|` +
	`[a-z,] (Source|Tables)\b|\b(Config|Retention)\.[A-Z]|or use ByKey`)

// The table matches the library's exact words, so a reworded message would slip past it.
func TestNoLibraryTextNamesASettingInGo(t *testing.T) {
	for dir, advice := range map[string]*strings.Replacer{"consumer": inFlags, "codec": inFlags, "internal": inFlags, "mirror": inMirrorFlags} {
		check(t, filepath.WalkDir(filepath.Join("..", "..", dir), func(path string, d fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case d.IsDir() && strings.Contains(d.Name(), "test"):
				return fs.SkipDir
			case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
				return nil
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
			if err != nil {
				return err
			}
			for node := range ast.Preorder(file) {
				if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
					text, _ := strconv.Unquote(literal.Value) // it has been parsed
					// One of several lines is SQL, and one that begins so is about arguments that the command checks itself.
					if dir == "mirror" && (strings.Contains(text, "\n") || strings.HasPrefix(text, "mirror: ")) {
						continue
					}
					// A single word is a field's name, which is for flagFor.
					if text = advice.Replace(text); strings.Contains(text, " ") && goName.MatchString(text) {
						t.Errorf("%s: the command would say %q; add to inFlags", path, text)
					}
				}
			}
			return nil
		}))
	}
}

func TestAdviceReadsWellInFlags(t *testing.T) {
	_, at := withUnknown(t)
	milepost(t, "", "consume --group test", at).expect(exitFailed, "with --heartbeat-when, or with --checkpoint-when if it is")
	milepost(t, "", "consume --group test --accept-unknown", at).expect(exitOK, "as --accept-unknown is set")
	milepost(t, "", decodeMongo, "--scope .orders").expect(exitUsage, "--scope wants db, db.coll, or '*'")
}
