// Gqtui explores, measures and exports quantizations of a model.
package main

import (
	"os"

	"gqtui/internal/cli"
)

func main() { os.Exit(cli.Main()) }
