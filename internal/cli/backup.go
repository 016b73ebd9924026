package cli

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"skillbus/internal/backup"
	"skillbus/internal/bus"
	"skillbus/internal/config"
	"skillbus/internal/server"
)

func backupCommand(c *config.Config) *cobra.Command {
	return &cobra.Command{
		Use: "backup FILE", Short: "Copy the conversations, agents and keys into one file, while the workers run", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			// An earlier backup of that name stays until this one is whole.
			file, err := renameio.NewPendingFile(args[0], renameio.WithStaticPermissions(0o600), renameio.WithTempDir(filepath.Dir(args[0])))
			if err != nil {
				return fmt.Errorf("cannot write %s: %w", args[0], errors.Unwrap(err))
			}
			defer file.Cleanup() //nolint:errcheck // it only removes an unfinished file
			return withBroker(command, c, func(b *bus.Bus) error {
				manifest, err := backup.Write(command.Context(), b, file.File)
				if err == nil {
					err = file.CloseAtomicallyReplace()
				}
				if err == nil {
					printManifest(command.OutOrStdout(), "wrote "+args[0], manifest)
				}
				return err
			})
		},
	}
}

func restoreCommand(c *config.Config) *cobra.Command {
	return &cobra.Command{
		Use: "restore FILE", Short: "Put a backup into a new data folder, or a new broker", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			archive, err := zip.OpenReader(args[0])
			if err != nil {
				return fmt.Errorf("%s is not a whole backup: %w", args[0], err)
			}
			defer archive.Close()
			manifest, err := backup.Open(&archive.Reader)
			if err != nil {
				return fmt.Errorf("%s is not a whole backup: %w", args[0], err)
			}
			restore := func(b *bus.Bus) error { return backup.Restore(command.Context(), b, &archive.Reader, manifest) }
			if c.NATSURL != "" {
				err = withBroker(command, c, restore)
			} else {
				var s *server.Server
				if s, err = server.Start(command.Context(), c, server.Options{NATS: server.AnyPort, ClickHouse: server.Off, Private: true}); err == nil {
					err = errors.Join(restore(s.Bus), s.Stop())
				}
			}
			if err == nil {
				printManifest(command.OutOrStdout(), "restored "+args[0], manifest)
				fmt.Fprintln(command.OutOrStdout(), "start the workers, and forget again each user who was forgotten after that time")
			}
			return err
		},
	}
}

func printManifest(out io.Writer, done string, manifest *backup.Manifest) {
	fmt.Fprintf(out, "%s, as of %s\n", done, manifest.Taken.Format(time.RFC3339))
	for _, stream := range manifest.Streams {
		fmt.Fprintf(out, "  %-14s %d messages\n", stream.Config.Name, stream.State.Msgs)
	}
}
