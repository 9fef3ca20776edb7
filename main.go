// Gqtui explores, measures and exports quantizations of a model.
package main

import (
	"os"

	"gqtui/internal/cli"
)

//go:generate go run ./internal/docgen
//go:generate go test ./tui -run KeyReference -update

func main() { os.Exit(cli.Main()) }
