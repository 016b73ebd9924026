package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"skillbus/internal/lint"
	"skillbus/internal/release"
	"skillbus/internal/skill"
	"skillbus/internal/yamlfile"
)

// Editors save in several steps, so a folder is read once it has been still for this long.
const stillness = 100 * time.Millisecond

// watch publishes a folder again after each save, until ctx ends.
func watch(ctx context.Context, running *sync.WaitGroup, dir string, live *skill.Agent, releases *release.Store, by string, out io.Writer) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watch %s: %w", dir, err)
	}
	watchTree(watcher, dir)
	last, published := live.Folder.Digest(), make(chan saved, 1)
	running.Go(func() { advise(published, dir, live.Folder, out) })
	reload := func() error {
		folder, err := skill.ReadDir(dir)
		if err != nil || folder.Digest() == last {
			return err
		}
		last = folder.Digest()
		agent, warnings, err := loadFolder(dir, folder, out)
		if err != nil {
			return err
		}
		if err := offer(ctx, releases, agent, by, out); err != nil {
			last = "" // the files are good, so the next save tries them again
			return err
		}
		select {
		case <-published: // the adviser has not got to the last one yet
		default:
		}
		published <- saved{agent, warnings}
		return nil
	}
	running.Go(func() {
		defer watcher.Close()
		defer close(published)
		due := time.After(stillness) // for a save made while the server was starting
		for {
			select {
			case <-ctx.Done():
				return
			case event := <-watcher.Events:
				if skill.Ignored(filepath.Base(event.Name)) {
					continue
				}
				if event.Has(fsnotify.Create) {
					watchTree(watcher, event.Name)
				}
				due = time.After(stillness)
			case err := <-watcher.Errors:
				fmt.Fprintf(out, "watching %s: %v\n", dir, err)
				due = time.After(stillness)
			case <-due:
				if err := reload(); err != nil {
					fmt.Fprintf(out, "%v; the last good version stays live\n", err)
				}
			}
		}
	})
	return nil
}

// saved is a version that went live, with the loader's warnings.
type saved struct {
	agent    *skill.Agent
	warnings yamlfile.Problems
}

// advise lints beside the watcher, so that no save waits for it, and warns only of the files that have changed.
func advise(published <-chan saved, dir string, earlier *skill.Folder, out io.Writer) {
	for version := range published {
		folder, warnings := version.agent.Folder, slices.Concat(version.warnings, lint.Advise(version.agent))
		printWarnings(out, dir, slices.DeleteFunc(warnings, func(p yamlfile.Problem) bool {
			before, existed := earlier.Files[p.File]
			return existed && bytes.Equal(before.Data, folder.Files[p.File].Data)
		}))
		earlier = folder
	}
}

// watchTree adds a folder and those in it, which fsnotify does not do itself. A skill may be a link to a shared folder.
func watchTree(watcher *fsnotify.Watcher, root string) {
	// What cannot be read is reported when the agent is.
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch full := filepath.Join(root, name); {
		case err != nil:
		case entry.IsDir() && name != "." && skill.Ignored(entry.Name()):
			return fs.SkipDir
		case entry.IsDir():
			_ = watcher.Add(full)
		case entry.Type() == fs.ModeSymlink && strings.EqualFold(filepath.Dir(name), "skills"):
			watchTree(watcher, full)
		}
		return nil
	})
}
