package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sync/errgroup"

	"skillbus/examples/shop"
	"skillbus/internal/assemble"
	"skillbus/internal/mailbox"
	"skillbus/internal/model/modeltest"
	"skillbus/internal/server"
	"skillbus/internal/skill"
	"skillbus/pkg/client"
	"skillbus/pkg/events"
)

const customers = 300

// visits are what customers say, a turn between bars. A common visit is listed more than once.
var visits = []string{
	"Where is my parcel for order 1002?|What is in it?|thanks",
	"订单1002的快递到哪了？|里面有什么？|谢谢",
	"你好|我的快递到哪了|1002",
	"Where is my order?|1003|When will it arrive?|When will it arrive?",
	"hello|What is in order 1001?|How much did I pay?",
	"订单1003一共多少钱|发货了吗",
	"Where is my parcel for order 1999?|Sorry, order 1002. Where is it?",
	"What is in order 1001?|I want a refund|yes|How long does a refund take?",
	"订单1001我要退款|确认|退款多久到账",
	"The kettle from order 1001 arrived broken|Can you repair it?|thank you",
	"订单1001收到就是坏的|可以换货吗|好的，谢谢",
	"Can you recommend some headphones?|Which one is best for commuting?|Where is my parcel for order 1002?",
	"推荐一款耳机|有没有便宜一点的",
	"Which kettle should I buy?|thanks",
	"订单1002什么时候能送到|帮我推荐一个水壶",
	"Will it rain in Lisbon on Sunday?|Where is order 1002?",
	"Where is my parcel for order 1002?", "订单1003发货了吗", "查一下物流，订单1002",
	"订单1001的水壶漏水了|转人工客服|在吗？",
	"What is your returns policy?|I want a refund for order 1002|The kettle in order 1001 stopped working|Let me talk to a person",
}

type conversation []*events.Envelope

// play holds real conversations with two releases of the shop, one after the other, and returns the commits of each.
func play(ctx context.Context, s *server.Server) (periods [][]conversation, _ error) {
	sender, err := client.New(s.Bus.Conn)
	if err != nil {
		return nil, err
	}
	boxes := mailbox.New(s.Bus, time.Hour)
	for _, version := range []string{"1.0.0", "1.1.0"} {
		agent, err := shopAt(version)
		if err == nil {
			_, _, err = s.Releases.Publish(ctx, agent)
		}
		if err != nil {
			return nil, err
		}
		held := make([]conversation, customers)
		var all errgroup.Group
		all.SetLimit(40)
		for i := range held {
			all.Go(func() error {
				at := mailbox.Address{Agent: agent.Name, User: fmt.Sprintf("c-%07d", rand.N(10_000_000)), Session: "web"}
				for text := range strings.SplitSeq(visits[i%len(visits)], "|") {
					if _, err := sender.Ask(ctx, at.Agent, at.User, events.Turn{Session: at.Session, Text: text}); err != nil {
						return err
					}
				}
				for env, err := range boxes.History(ctx, at, 0) {
					if err == nil {
						err = boxes.FillPrefixes(ctx, env)
					}
					if err != nil {
						return err
					}
					env.Unabridged, held[i] = assemble.Unabridged(agent, env), slices.Insert(held[i], 0, env)
				}
				return nil
			})
		}
		if err := all.Wait(); err != nil {
			return nil, err
		}
		periods = append(periods, held)
	}
	return periods, nil
}

// shopAt is the example with prices, and with two of its skills at a version.
func shopAt(version string) (*skill.Agent, error) {
	folder, err := skill.ReadFS("shop", shop.Files)
	if err != nil {
		return nil, err
	}
	edit := func(name, old, replacement string) {
		file := folder.Files[name]
		file.Data = bytes.Replace(file.Data, []byte(old), []byte(replacement), 1)
		folder.Files[name] = file
	}
	edit("agent.yaml", "\nenv:", "\nprices: {large: {input: 2.5, output: 10}, small: {input: 0.15, output: 0.6}}\nenv:")
	edit("skills/after-sales/skill.yaml", "version: 1.0.0", "version: "+version)
	edit("skills/logistics/skill.yaml", "version: 1.0.0", "version: "+version)
	return skill.LoadValid(folder)
}

// unsteady makes a back end take time, and now and then fail.
func unsteady(backend http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(20*time.Millisecond + rand.N(80*time.Millisecond))
		switch luck := rand.N(100); {
		case luck < 3 || luck < 10 && r.Method == http.MethodPost:
			http.Error(w, "the service is restarting", http.StatusServiceUnavailable)
		case luck < 7 && strings.HasSuffix(r.URL.Path, "/parcel"):
			http.Error(w, "the carrier refused the request", http.StatusForbidden)
		default:
			backend.ServeHTTP(w, r)
		}
	})
}

// assistant stands in for a model, by keywords.
func assistant(r *modeltest.Request) modeltest.Answer {
	time.Sleep(250*time.Millisecond + rand.N(500*time.Millisecond))
	_, said, found := strings.Cut(r.Said(), "Message: ")
	if !found {
		said = r.Said()
	}
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(said, word) })
	}
	say := func(english, chinese string) modeltest.Answer {
		if strings.ContainsFunc(said, func(r rune) bool { return unicode.Is(unicode.Han, r) }) {
			return modeltest.Say(chinese)
		}
		return modeltest.Say(english)
	}
	switch advising := slices.Contains(r.ToolNames(), "search_products"); {
	case r.Purpose() == "route":
		_, list, _ := strings.Cut(r.Said(), "- ")
		name, _, _ := strings.Cut(list, ":")
		if has("rain") {
			name = "out_of_scope"
		} else if has("坏", "漏水", "broken") && strings.Contains(r.Said(), "- after-sales:") {
			name = "after-sales"
		}
		return modeltest.Say(fmt.Sprintf(`{"skill":%q,"intent":"carry on with the earlier question","keep":"","question":""}`, name))
	case r.Purpose() == "summary":
		return modeltest.Say("The customer asked about an order.")
	case r.Purpose() != "execute":
		return modeltest.Say("{}")
	case rand.N(60) == 0:
		return modeltest.Fail(http.StatusBadRequest, "the request was refused by the content filter")
	case advising && r.Step() == 0:
		return modeltest.Use("search_products", `{"query":""}`)
	case advising:
		return say("I'd go for the second on our list: it is in stock, and the best value of the three. Shall I order it?", "推荐列表中的第二款：有现货，性价比最高。需要为您下单吗？")
	case has("person", "人工") && r.Step() == 0:
		return modeltest.Use("hand_off", `{"reason":"the customer asked for a person about a faulty kettle"}`)
	case has("repair", "换货") && r.Step() == 0:
		return modeltest.Use("open_ticket", `{"order_id":"1001","remedy":"exchange","fault":"arrived broken"}`)
	case r.Step() > 0:
		return say("I've opened a ticket. A courier will collect it within two days.", "已为您创建工单，快递员将在两天内上门取件。")
	case has("take", "policy", "多久"):
		return say("You can return a delivered order, and the money reaches you within 3 working days.", "已签收的订单可以退货，退款将在3个工作日内到账。")
	}
	return say("I'm sorry about that. It is under warranty: would you like a repair or an exchange?", "很抱歉给您添麻烦了。商品在保修期内，请问您想维修还是换货？")
}
