package publish

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"gqtui/internal/shell"
	"gqtui/ioformats/folder"
)

const (
	sumsName    = "SHA256SUMS"
	plotName    = "quality.svg"
	newCardName = "README.generated.md"

	// A card ends with its own digest, which tells whether it has been edited.
	sealOpens, sealCloses = "\n<!-- gqtui ", " -->\n"
)

// A Result is a finished release.
type Result struct {
	Files   []File
	Models  []*Model
	Others  []*Model // other people's, which were only scored
	Uploads []string // a command for each repository
	Notes   []string
}

// Finish writes the card, the plot and the checksums of each repository, and those of the whole.
func (f *Folder) Finish(about About) (r Result, err error) {
	r = Result{Files: f.files("."), Models: f.Written(), Others: about.Others}
	repositories := f.repositories()
	for _, dir := range repositories {
		r.Uploads = append(r.Uploads, f.upload(dir, about.Name, repositories))
	}
	for _, dir := range append(slices.DeleteFunc(repositories, func(dir string) bool { return dir == "." }), ".") {
		if err := f.present(dir, about, &r); err != nil {
			return r, err
		}
	}
	return r, nil
}

func (f *Folder) upload(dir, name string, repositories []string) string {
	if dir != "." {
		return shell.Line("hf", "upload", dir, f.Place(dir), ".")
	}
	words := []string{"hf", "upload", name + "-GGUF", f.dir, "."}
	for _, other := range repositories {
		if other != "." {
			words = append(words, "--exclude", other+"/*")
		}
	}
	return shell.Line(words...)
}

func (f *Folder) present(dir string, about About, r *Result) error {
	c := newCard(f, dir, about)
	plot, err := c.plot()
	if err != nil {
		return err
	}
	text, err := c.markdown(plot != nil)
	if err != nil {
		return err
	}
	name := path.Join(dir, folder.ModelCard)
	if edited, err := isEdited(f.Place(name)); err != nil {
		return err
	} else if edited {
		r.Notes = append(r.Notes, fmt.Sprintf("%s has your edits, so it is kept. The new card is beside it, as %s.", f.Place(name), newCardName))
		name = path.Join(dir, newCardName)
	}
	// People edit the card, so the checksums leave it out.
	var sums strings.Builder
	for _, file := range f.files(dir) {
		fmt.Fprintf(&sums, "%s  %s\n", file.SHA256, within(dir, file.Path))
	}
	for _, page := range [][2]string{{path.Join(dir, plotName), string(plot)}, {path.Join(dir, sumsName), sums.String()}, {name, sealed(text)}} {
		if page[1] == "" {
			continue
		}
		file, err := f.Write(page[0], []byte(page[1]))
		if err != nil {
			return err
		}
		r.Files = append(r.Files, file)
	}
	return nil
}

func sealed(text string) string { return text + sealOpens + Digest(text) + sealCloses }

func isEdited(card string) (bool, error) {
	data, err := os.ReadFile(card)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	return text != sealed(text[:max(strings.LastIndex(text, sealOpens), 0)]), err
}
