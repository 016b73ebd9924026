package route_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"skillbus/examples/shop"
	"skillbus/internal/model"
	"skillbus/internal/route"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

func TestTheShopWithNoModel(t *testing.T) {
	folder, err := skill.ReadFS("shop", shop.Files)
	require.NoError(t, err)
	agent, err := skill.LoadValid(folder)
	require.NoError(t, err)
	check := func(current, want string, texts ...string) {
		for _, text := range texts {
			env := &events.Envelope{Turn: events.Turn{Text: text}, Session: &events.Session{Skill: current}}
			require.NoError(t, route.Run(t.Context(), model.New(model.Config{}, nil), agent, env))
			assert.Equal(t, want, env.Route.Skill, "%q after %q: %+v", text, current, env.Route)
		}
	}
	for _, current := range []string{"", "logistics"} {
		check(current, "", "今天天气怎么样", "给我讲个笑话", "明天会下雨吗", "北京有什么好玩的", "帮我写一首诗", "what's the weather like today",
			"book me a flight to Paris", "who won the football game last night", "tell me a joke about cats", "what is the capital of France",
			"play the next song on my list", "🐈", "今天天气怎么样🌞")
		check(current, "logistics", "and when will it get here?", "Where is my parcel for order 1002?", "订单1002的快递到哪了？", "啥时候到",
			"my package still hasn't come", "where's order 1002", "Hi, I ordered a kettle last week for my mother's birthday and wonder where the parcel is")
		check(current, "orders", "how much was it", "What is in it?", "里面有什么？", "多少钱", "what did it cost")
		check(current, "refund", "I want a refund for order 1001", "订单1001我要退款", "退款", "refund", "退款😡", "refund 😡😡")
		check(current, "small-talk", "hi", "thanks a lot", "thank you", "谢谢你", "您好", "thanks!", "谢谢🙏", "你好😊😊", "thanks 👍", "👍")
	}
	check("logistics", "logistics", "what about 1003?", "那1003呢", "1003")
	check("orders", "orders", "what about 1003?", "那1003呢", "1003")
}
