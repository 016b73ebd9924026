package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"skillbus/internal/bus"
)

// readLines reads in the background, as a read from a terminal cannot be interrupted.
func readLines(ctx context.Context, in io.Reader) <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for reader, err := bufio.NewReader(decoded(in)), error(nil); err == nil; {
			var line string
			line, err = reader.ReadString('\n')
			select {
			case lines <- line:
			case <-ctx.Done():
				return
			}
		}
	}()
	return lines
}

// decoded reads text that may start with a byte-order mark.
func decoded(in io.Reader) io.Reader {
	if isTerminal(in) {
		return in // looking for a mark would wait for three bytes
	}
	return transform.NewReader(in, unicode.BOMOverride(transform.Nop))
}

func printJSON(out io.Writer, value any) error {
	data, err := bus.Encode(value)
	if err == nil {
		_, err = fmt.Fprintf(out, "%s\n", data)
	}
	return err
}
