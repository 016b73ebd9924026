package engine

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

const (
	version     = "26.7.3-stable.1"
	libraryName = "libchdb.so" // on macOS too
	lockPoll    = 100 * time.Millisecond
)

// build is the npm package that holds the engine for one platform.
type build struct {
	name string
	// integrity pins the tarball. Without it there is only npm's own check against the registry's checksum.
	integrity string
}

func (b build) spec() string { return "@chdb/" + b.name + "@" + version }

var builds = map[string]build{
	"linux/amd64": {
		name:      "lib-linux-x64-gnu",
		integrity: "sha512-XP97mMqnc5tZpKQywR8N7cLTsHNiTmHr30pC5mzo3jWmukjKn2IBa60c2B/gWUNcuFjOMjWoorQICCqBVj5wpw==",
	},
	"linux/arm64":  {name: "lib-linux-arm64-gnu"},
	"darwin/arm64": {name: "lib-darwin-arm64"},
	"darwin/amd64": {name: "lib-darwin-x64"},
}

// Library returns the path of the engine's shared library: CHDB_LIB_PATH, or else the copy in the user's cache
// folder, which it fetches with npm the first time. Any number of processes may call it at once.
func Library(ctx context.Context, progress io.Writer) (path string, err error) {
	if progress == nil {
		progress = io.Discard
	}
	if path, err = locate(ctx, progress); err != nil {
		return "", fmt.Errorf("the embedded ClickHouse is not available: %w. To get it, start again with npm installed and "+
			"online, or set CHDB_LIB_PATH to a copy of %s; or set SKILLBUS_CLICKHOUSE_DSN to use a ClickHouse of your own",
			err, libraryName)
	}
	return path, nil
}

func locate(ctx context.Context, progress io.Writer) (string, error) {
	if path := os.Getenv("CHDB_LIB_PATH"); path != "" {
		if inside := filepath.Join(path, libraryName); isFile(inside) {
			path = inside
		}
		if !isFile(path) {
			return "", fmt.Errorf("CHDB_LIB_PATH is %s, and the library is not there", path)
		}
		return filepath.Abs(path)
	}
	platform := runtime.GOOS + "/" + runtime.GOARCH
	b, ok := builds[platform]
	if !ok {
		return "", fmt.Errorf("it has no build for %s", platform)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return b.install(ctx, filepath.Join(cache, "skillbus", "chdb-"+b.name+"-"+version), progress)
}

// install returns the library in dir, and fetches it if no process has yet.
func (b build) install(ctx context.Context, dir string, progress io.Writer) (string, error) {
	path := filepath.Join(dir, libraryName)
	if isFile(path) {
		return path, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	defer func() { _ = lock.Close() }()
	locked, err := lock.TryLock()
	if err == nil && !locked {
		_, _ = fmt.Fprintln(progress, "Waiting for another process that is fetching ClickHouse.")
		_, err = lock.TryLockContext(ctx, lockPoll)
	}
	if err != nil {
		return "", err
	}
	if isFile(path) {
		return path, nil
	}
	return path, b.fetch(ctx, path, progress)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
