package plan

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gqtui/internal/checks"
	"gqtui/internal/dataset"
)

// maxImatrixBytes is twice what the largest models' take.
const maxImatrixBytes = 2 << 30

// A File is a text or an imatrix that a recipe depends on.
type File struct {
	Path   string `toml:"path"`
	SHA256 string `toml:"sha256"`

	content string       // once read, since a pipe cannot be read again
	set     *dataset.Set // what the content holds, if it is to calibrate on
}

func newFile(path, content string) File {
	hash := sha256.New()
	_, _ = io.WriteString(hash, content)
	return File{Path: path, SHA256: fmt.Sprintf("%x", hash.Sum(nil)), content: content}
}

// Content returns what was read, which is nothing for a file that a recipe only names.
func (f File) Content() string { return f.content }

// ReadText reads a text the same, and with the same hash, however it was saved.
func ReadText(path string) (File, error) {
	content, err := readFile(path, "a text", dataset.MaxBytes)
	if err != nil {
		return File{}, err
	}
	return decodeText(path, content)
}

// ReadTextFrom is ReadText for a stream, which the name stands for in errors.
func ReadTextFrom(name string, stream io.Reader) (File, error) {
	content, err := readAll(stream, name, "a text", dataset.MaxBytes)
	if err != nil {
		return File{}, err
	}
	return decodeText(name, content)
}

func decodeText(path, content string) (File, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), content)
	switch {
	case err != nil || !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return File{}, fmt.Errorf("%s is not UTF-8 text; save it as that, or unpack it if it is compressed", path)
	case strings.TrimSpace(text) == "":
		return File{}, fmt.Errorf("%s holds no text", path)
	}
	return newFile(path, lineEnds.Replace(text)), nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// ReadImatrix reads an imatrix's bytes.
func ReadImatrix(path string) (File, error) {
	content, err := readFile(path, "an imatrix", maxImatrixBytes)
	if err != nil {
		return File{}, err
	}
	return newFile(path, content), nil
}

type tooLongError struct{ error }

func readFile(path, kind string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > limit {
		return "", tooLong(path, kind, limit)
	}
	return readAll(file, path, kind, limit)
}

func tooLong(path, kind string, limit int64) error {
	return tooLongError{fmt.Errorf("%s: %s is at most %d MiB", path, kind, limit>>20)}
}

func readAll(file io.Reader, path, kind string, limit int64) (string, error) {
	var content strings.Builder
	if _, err := io.Copy(&content, io.LimitReader(file, limit+1)); err != nil {
		return "", err
	}
	if int64(content.Len()) > limit {
		return "", tooLong(path, kind, limit)
	}
	return content.String(), nil
}

// Reread returns the file with its content, if that still has the hash recorded.
func (f File) Reread(read func(path string) (File, error)) (File, error) {
	if f.Path == "" || f.content != "" {
		return f, nil
	}
	found, err := read(f.Path)
	if err != nil {
		return f, fmt.Errorf("the recipe calibrates with a file that cannot be read: %w; give it with --calibration or --imatrix", err)
	}
	if f.SHA256 != "" && !strings.EqualFold(f.SHA256, found.SHA256) {
		return f, fmt.Errorf("%s has changed since the recipe was made; restore it, or accept it with --calibration or --imatrix", f.Path)
	}
	return found, nil
}

// identified returns the file with its hash, which a recipe may leave out. Nil gives the zero File.
func (f *File) identified(read func(path string) (File, error)) (File, error) {
	switch {
	case f == nil:
		return File{}, nil
	case f.SHA256 == "":
		return f.Reread(read)
	}
	return File{f.Path, fold(f.SHA256), f.content, f.set}, nil
}

func (f File) orNil() *File {
	if f.Path == "" {
		return nil
	}
	return &f
}

// ReadChecks reads a file of checks.
func ReadChecks(path string) ([]checks.Check, error) {
	file, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	list, err := checks.Parse(file.Content())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return list, nil
}
