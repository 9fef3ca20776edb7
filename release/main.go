// Release writes the manual pages and shell completions that packages carry, under build/.
package main

import (
	"errors"
	"log"
	"os"

	"github.com/spf13/cobra/doc"

	"gqtui/internal/cli"
)

func main() {
	root := cli.Commands()
	root.DisableAutoGenTag = true
	err := errors.Join(
		os.RemoveAll("build/man"), os.MkdirAll("build/man", 0o777), os.MkdirAll("build/completions", 0o777),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "gqtui", Manual: "gqtui manual"}, "build/man"),
		root.GenBashCompletionFileV2("build/completions/gqtui.bash", true),
		root.GenZshCompletionFile("build/completions/_gqtui"),
		root.GenFishCompletionFile("build/completions/gqtui.fish", true),
	)
	if err != nil {
		log.Fatal(err)
	}
}
