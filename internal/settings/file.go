package settings

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
)

// largestFile bounds what is read of a file that a variable names.
const largestFile = 4 << 20

// A File is a variable that names a text file, which must be readable when the
// settings are read. No error has its path, in case that is the secret itself.
type File struct{ name, path string }

// Decode implements envconfig.Decoder.
func (f *File) Decode(path string) error {
	f.path = path
	_, err := readText(path)
	return err
}

// Path is empty if the variable is unset.
func (f File) Path() string { return f.path }

// AsSecret returns the secret that the file holds.
func (f File) AsSecret() Secret { return Secret{file: f} }

func (f File) read() (string, error) {
	text, err := readText(f.path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", f.name, err)
	}
	return text, nil
}

// readText drops a byte order mark and the last line breaks.
func readText(path string) (string, error) {
	data, err := readBounded(path)
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	if err != nil {
		return "", fmt.Errorf("cannot read the file: %w", err)
	}
	text := strings.TrimPrefix(string(data), "\uFEFF")
	switch {
	case strings.TrimSpace(text) == "":
		return "", errors.New("the file is empty")
	case len(data) == largestFile:
		return "", errors.New("the file is too large")
	case strings.Contains(text, "\x00"):
		return "", errors.New("the file is binary or UTF-16: save it as UTF-8 text")
	}
	return strings.TrimRight(text, "\r\n"), nil
}

func readBounded(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, largestFile))
}
