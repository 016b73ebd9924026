// Command routing measures the accuracy and speed of the router's classifier on labelled data.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
)

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "routing:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	flags := flag.NewFlagSet("routing", flag.ContinueOnError)
	dir := flags.String("data", "", "`folder` that holds SET/examples.jsonl and SET/test.jsonl, directly or under routing/")
	split := flags.String("split", "test", "the rows to score: test or dev")
	server := flags.String("embeddings", "", "base `URL` of an OpenAI-compatible server whose vectors to blend in")
	name := flags.String("model", "default", "the embedding model's `name`")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *dir == "" {
		return errors.New("no data: try -data DIR")
	}
	sets, err := loadSets(*dir, *split)
	if err != nil {
		return err
	}
	if *server != "" {
		if err := embed(context.Background(), *server, *name, sets); err != nil {
			return err
		}
	}
	var report strings.Builder
	reportAccuracy(&report, sets, *split)
	reportSpeed(&report, sets)
	_, err = io.WriteString(out, report.String())
	return err
}
