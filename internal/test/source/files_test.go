package source

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
)

// A file is a Go file that is not a test.
type file struct {
	// folder is relative to the module's root.
	folder string
	syntax *ast.File
	lines  *token.FileSet
}

func sourceFiles(t *testing.T) (files []file) {
	t.Helper()
	root, lines := os.DirFS("../../.."), token.NewFileSet()
	err := fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(root, name)
		if err != nil {
			return err
		}
		syntax, err := parser.ParseFile(lines, name, text, parser.SkipObjectResolution)
		files = append(files, file{path.Dir(name), syntax, lines})
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("read %d files: %v", len(files), err)
	}
	return files
}
