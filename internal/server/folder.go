package server

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"skillbus/internal/config"
)

// ErrBusy says that another server has the data folder.
var ErrBusy = errors.New("another server is running")

// claimFolder locks the data folder, and reads or makes the admin key.
func (s *Server) claimFolder(ctx context.Context) error {
	dir := s.Config.DataDir
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("make the data folder: %w", err)
	}
	// Commands that look for a server hold the lock for an instant.
	patience, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	lock := config.Lock(dir)
	if _, err := lock.TryLockContext(patience, 20*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w on %s; stop it, or choose another folder with --data", ErrBusy, dir)
	} else if err != nil {
		return fmt.Errorf("lock the data folder: %w", err)
	}
	// The file of a server that was killed would pass for this one's.
	forget := func() error { return os.RemoveAll(config.ServerFile(dir)) }
	s.cleanups = append(s.cleanups, lock.Close, forget)
	if err := forget(); err != nil || s.Config.AdminKey != "" {
		return err
	}
	key, err := config.StoredKey(dir)
	if s.Config.AdminKey = key; err == nil && key == "" {
		s.Config.AdminKey = "sk-" + rand.Text()
		// The folder holds keys and conversations, and is often inside a checkout.
		return errors.Join(renameio.WriteFile(config.KeyFile(dir), []byte(s.Config.AdminKey+"\n"), 0o600), ignoreInGit(dir))
	}
	return err
}

func ignoreInGit(dir string) error {
	file, err := os.OpenFile(filepath.Join(dir, ".gitignore"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = file.WriteString("/admin.key\n/server.json\n/lock\n/nats/\n/clickhouse/\n/external-clickhouse\n/shop.json\n/.gitignore\n")
	return errors.Join(err, file.Close())
}

// announce changes what other commands are told of the server.
func (s *Server) announce(change func(*config.Server)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.info)
	data, err := json.Marshal(s.info)
	if err != nil || s.options.Private {
		return err
	}
	return renameio.WriteFile(config.ServerFile(s.Config.DataDir), data, 0o600)
}
