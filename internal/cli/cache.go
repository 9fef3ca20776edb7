package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"gqtui/backend/mlx"
	"gqtui/internal/saved"
	"gqtui/internal/store"
	"gqtui/ioformats/hub"
	"gqtui/views"
)

// A keptFolder is a place where gqtui leaves files between runs.
type keptFolder struct {
	Name      string `json:"name"`
	Path      string `json:"path"`
	Bytes     int64  `json:"bytes"`
	Clearable bool   `json:"clearable"`
	about     string
}

type cacheReport struct {
	Folders []keptFolder `json:"folders"`
	Freed   *int64       `json:"freed_bytes,omitempty"`
}

func (a *app) cache() *cobra.Command {
	command := &cobra.Command{
		Use:   "cache",
		Short: "Show or clear what gqtui keeps between runs",
		Args:  arguments(),
		RunE:  func(*cobra.Command, []string) error { return a.showCache(false) },
	}
	command.AddCommand(&cobra.Command{
		Use:   "clear",
		Short: "Remove what can be computed again",
		Long:  "Remove what can be computed again. Downloaded models, saved work, and results that\nanother gqtui is using stay.",
		Args:  arguments(),
		RunE:  func(*cobra.Command, []string) error { return a.showCache(true) },
	})
	return command
}

func (a *app) showCache(clearFirst bool) error {
	tuning, err := store.Default()
	if err != nil {
		return err
	}
	var r cacheReport
	if clearFirst {
		held := func() int64 { return store.Size(tuning.Dir) + store.Size(mlx.CacheDir()) }
		before := held()
		if err := cmp.Or(tuning.Clear(), os.RemoveAll(mlx.CacheDir())); err != nil {
			return err
		}
		r.Freed = new(max(before-held(), 0))
	}
	r.Folders = keptFolders(tuning)
	return a.print(r, r.write)
}

func keptFolders(tuning store.Store) []keptFolder {
	work, _ := saved.Root() // empty for a user with no home
	folders := []keptFolder{
		{Name: "tuning", Path: tuning.Dir, Clearable: true, about: "calibrations and refined tensors, up to " + views.Bytes(tuning.Cap)},
		{Name: "mlx", Path: mlx.CacheDir(), Clearable: true, about: "checks of MLX libraries"},
		{Name: "work", Path: work, about: "the explorer's saved work"},
		{Name: "hub", Path: hub.CacheDir(), about: "models, shared with huggingface_hub"},
	}
	for i := range folders {
		folders[i].Bytes = store.Size(folders[i].Path)
	}
	return folders
}

func (r cacheReport) write(p *page) {
	var rows [][]string
	for _, folder := range r.Folders {
		rows = append(rows, []string{folder.Name, views.Bytes(folder.Bytes), folder.about, folder.Path})
	}
	p.table([]string{"name", ">size", "holds", "folder"}, rows)
	p.gap()
	if r.Freed != nil {
		p.line("Freed %s.", views.Bytes(*r.Freed))
	} else {
		p.line("'gqtui cache clear' empties tuning and mlx.")
	}
}
