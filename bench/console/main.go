// The console benchmark fills a server's ClickHouse with the shop's turns, and times each page in Chromium.
// docs/console.md has the method and the figures.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"skillbus/examples/shop/backend"
	"skillbus/internal/access"
	"skillbus/internal/config"
	"skillbus/internal/console"
	"skillbus/internal/engine"
	"skillbus/internal/model/modeltest"
	"skillbus/internal/server"
	"skillbus/internal/warehouse"
	"skillbus/internal/worker"
)

var (
	data   = flag.String("data", ".skillbus/console-bench", "the server's folder; turns that it has are kept")
	turns  = flag.Int("turns", 10_000_000, "how many turns to load")
	days   = flag.Int("days", 30, "how many days they cover")
	browse = flag.String("browse", "", "time nothing, and serve the console on this `HOST:PORT` until interrupted")
)

func main() {
	engine.RunIfChild()
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	store, err := backend.Open(filepath.Join(*data, "shop.json"))
	if err != nil {
		return err
	}
	tools, model := httptest.NewServer(unsteady(store)), httptest.NewServer(modeltest.Model(assistant))
	defer tools.Close()
	defer model.Close()
	c, err := config.FromEnviron([]string{"SHOP_URL=" + tools.URL, "OPENAI_BASE_URL=" + model.URL, "SKILLBUS_MODEL=large", "SKILLBUS_SMALL_MODEL=small"})
	if err != nil {
		return err
	}
	c.DataDir = *data
	options := server.Options{HTTP: server.AnyPort, NATS: server.AnyPort, Workers: worker.Names, ClickHouse: server.Embedded, Progress: os.Stderr}
	if *browse != "" {
		options.HTTP = *browse
	}
	s, err := server.Start(ctx, c, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Stop()) }()
	if err := fill(ctx, s); err != nil {
		return err
	}
	link, err := console.Link(ctx, s.Site.URL, access.NewKeyring(s.Bus, s.Config.AdminKey))
	if err != nil {
		return err
	}
	if *browse != "" {
		fmt.Println(link)
		<-ctx.Done()
		return nil
	}
	chromium, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	if err != nil {
		return err
	}
	timer := exec.CommandContext(ctx, "sh", "-c", "npm ci --silent && node time.mjs")
	timer.Dir, timer.Stdout, timer.Stderr = "e2e/browser", os.Stdout, os.Stderr
	timer.Env = append(os.Environ(), "CHROMIUM="+chromium, "CONSOLE_LINK="+link, fmt.Sprintf("CONSOLE_RANGE=%dd", *days))
	return timer.Run()
}

// fill loads the turns unless the folder has them, and tallies them as a tracer would have by now.
func fill(ctx context.Context, s *server.Server) error {
	dsn, err := s.WaitForClickHouse(ctx)
	if err != nil {
		return err
	}
	w, err := warehouse.Open(warehouse.Options{DSN: dsn})
	if err != nil {
		return err
	}
	defer w.Close()
	count := func() (int, error) {
		var out strings.Builder
		if err := w.Query(ctx, "SELECT count() FROM turns", &out, false); err != nil {
			return 0, err
		}
		return strconv.Atoi(strings.TrimSpace(out.String()))
	}
	have, err := count()
	if err == nil && have < *turns {
		var periods [][]conversation
		if periods, err = play(ctx, s); err == nil {
			err = multiply(ctx, w, periods, *turns-have)
		}
	}
	if err == nil {
		err = w.Tally(ctx)
	}
	if err == nil {
		have, err = count()
		log.Printf("ClickHouse has %d turns", have)
	}
	return err
}
