// Command replay fills a data folder with conversations with the shop, for timing "skillbus replay" on it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"skillbus/examples/shop"
	"skillbus/examples/shop/backend"
	"skillbus/internal/config"
	"skillbus/internal/model/modeltest"
	"skillbus/internal/server"
	"skillbus/internal/skill"
	"skillbus/internal/worker"
	"skillbus/pkg/client"
	"skillbus/pkg/events"
)

// conversation has three turns that a model runs, and a confirmed refund. No two users ask for quite the same.
func conversation(user int) []string {
	return []string{
		"你好", "where is my order 1002", "what's in it", "订单1003什么时候能送到", "I want a refund for order 1001", "yes",
		fmt.Sprintf("which kettle should I buy for under %d", 200+user%700), fmt.Sprintf("推荐一款耳机，预算%d元", 300+user%600),
		"what is your returns policy", "thanks",
	}
}

func answer(r *modeltest.Request) modeltest.Answer {
	switch {
	case r.Purpose() == "extract":
		return modeltest.Say(`{"budget":300}`)
	case r.Purpose() == "execute" && r.Step() == 0 && strings.Contains(strings.Join(r.ToolNames(), " "), "search_products"):
		return modeltest.Use("search_products", `{"query":"kettle"}`)
	}
	return modeltest.Say("The 1.7 l kettle keeps water warm and costs ¥159. The 1 l one folds for travel and costs ¥99.")
}

// remembered gives every user the first one's answers, as the back end rewrites its whole file for each new account.
func remembered(store http.Handler) http.HandlerFunc {
	var answers sync.Map
	return func(w http.ResponseWriter, r *http.Request) {
		answer, _ := answers.LoadOrStore(r.URL.String(), sync.OnceValue(func() []byte {
			first := httptest.NewRecorder()
			store.ServeHTTP(first, r)
			return first.Body.Bytes()
		}))
		_, _ = w.Write(answer.(func() []byte)()) // the caller sees a write that fails
	}
}

func main() {
	data := flag.String("data", "", "the data folder to fill")
	users := flag.Int("users", 2000, "how many users talk, ten turns each")
	if flag.Parse(); *data == "" {
		log.Fatal("name a folder with -data")
	}
	if err := record(context.Background(), *data, *users); err != nil {
		log.Fatal(err)
	}
}

func record(ctx context.Context, data string, users int) (err error) {
	folder, err := skill.ReadFS("shop", shop.Files)
	if err != nil {
		return err
	}
	agent, err := skill.LoadValid(folder)
	if err != nil {
		return err
	}
	store, err := backend.Open(filepath.Join(data, "shop.json"))
	if err != nil {
		return err
	}
	tools, model := httptest.NewServer(remembered(store)), httptest.NewServer(modeltest.Model(answer))
	defer tools.Close()
	defer model.Close()
	c, err := config.FromEnviron([]string{"SHOP_URL=" + tools.URL, "OPENAI_BASE_URL=" + model.URL})
	if err != nil {
		return err
	}
	c.DataDir = data
	s, err := server.Start(ctx, c, server.Options{NATS: server.AnyPort, Workers: worker.Names, ClickHouse: server.Off})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Stop()) }()
	if _, _, err := s.Releases.Publish(ctx, agent); err != nil {
		return err
	}
	chat, err := client.New(s.Bus.Conn)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(100)
	for user := range users {
		group.Go(func() error {
			for _, text := range conversation(user) {
				if _, err := chat.Ask(ctx, agent.Name, fmt.Sprint("user-", user), events.Turn{Text: text}); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
