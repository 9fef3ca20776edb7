// Package config reads the user's settings for the explorer.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gqtui/internal/tomlfile"
)

// A Config is the settings. The zero value has the defaults, but for the mouse.
type Config struct {
	Theme string `toml:"theme"`
	ASCII bool   `toml:"ascii"`
	Mouse bool   `toml:"mouse"`
	// Colors replace the theme's, by role.
	Colors map[string]string `toml:"colors"`
	// Keys replace an action's, by its name.
	Keys map[string]any `toml:"keys"`
}

// The themes. Auto follows the terminal's background.
const (
	Auto  = "auto"
	Dark  = "dark"
	Light = "light"
	Basic = "basic"
)

// Folder returns gqtui's folder under the one that an XDG variable names, or else under its usual place in the user's home.
func Folder(variable, usual string) (string, error) {
	if folder := os.Getenv(variable); filepath.IsAbs(folder) {
		return filepath.Join(folder, "gqtui"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(home, usual, "gqtui"), nil
}

// Path returns where the file is looked for, or "" if the user has no home.
func Path() string {
	folder, err := Folder("XDG_CONFIG_HOME", ".config")
	if err != nil {
		return ""
	}
	return filepath.Join(folder, "config.toml")
}

// Load reads the file, which need not exist.
func Load() (Config, error) {
	c := Config{Theme: Auto, Mouse: true, ASCII: localeLacksUnicode()}
	data, err := os.ReadFile(Path())
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	if err != nil {
		return c, err
	}
	return c, Fault(c.parse(data))
}

// Fault lays an error, if there is one, at the file.
func Fault(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", Path(), err)
}

func (c *Config) parse(data []byte) error {
	text, err := tomlfile.Text(data)
	if err == nil {
		err = tomlfile.Decode(text, c)
	}
	if fault, ok := errors.AsType[*tomlfile.Error](err); ok && fault.Unknown {
		fault.Message = fmt.Sprintf("unknown setting %q: there are theme, ascii, mouse, [colors] and [keys]", strings.Join(fault.Key, "."))
	}
	if c.Theme = strings.ToLower(c.Theme); err == nil && !slices.Contains([]string{Auto, Dark, Light, Basic}, c.Theme) {
		return fmt.Errorf("the theme is auto, dark, light or basic, not %q", c.Theme)
	}
	return err
}

// KeysOf returns the keys that are given to an action.
func (c Config) KeysOf(action string) ([]string, error) {
	list, isList := c.Keys[action].([]any)
	if !isList {
		list = []any{c.Keys[action]}
	}
	keys := make([]string, len(list))
	for i, key := range list {
		if keys[i], _ = key.(string); keys[i] == "" {
			return nil, fmt.Errorf(`%s takes a key in quotes, or a list such as ["x", "ctrl+x"]`, action)
		}
	}
	return keys, nil
}

// localeLacksUnicode believes only a locale that names another character set.
// Over SSH none is often set, or C, whatever the terminal can do.
func localeLacksUnicode() bool {
	_, charset, named := strings.Cut(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")), ".")
	return named && !strings.HasPrefix(strings.ToLower(charset), "utf")
}
