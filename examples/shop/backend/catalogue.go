package backend

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Text is a text in both of the shop's languages.
type Text struct {
	EN string `json:"en"`
	ZH string `json:"zh"`
}

// Product is something that the shop sells.
type Product struct {
	SKU   string  `json:"sku"`
	Name  Text    `json:"name"`
	Notes Text    `json:"notes"`
	Price float64 `json:"price"`
	Stock bool    `json:"stock"`
}

var catalogue = []Product{
	{"HEADPHONES-PRO", Text{"Over-ear headphones", "头戴式降噪耳机"}, Text{"noise cancelling, 40 hours", "主动降噪，续航40小时"}, 899, true},
	{"EARBUDS-LITE", Text{"Earbuds", "入耳式耳机"}, Text{"light headphones, sweat-proof, 8 hours", "轻便防汗，续航8小时"}, 199, true},
	{"KETTLE-L", Text{"Kettle, 1.7 l", "电水壶 1.7升"}, Text{"steel, keeps warm", "不锈钢，可保温"}, 159, true},
	{"KETTLE-S", Text{"Kettle, 1 l", "电水壶 1升"}, Text{"small, folds for travel", "小号，可折叠便携"}, 99, true},
	{"KEYBOARD-75", Text{"Mechanical keyboard", "机械键盘"}, Text{"wireless, quiet switches", "无线，静音轴"}, 429, true},
	{"LAMP-DESK", Text{"Desk lamp", "护眼台灯"}, Text{"dimmable, no flicker", "可调光，无频闪"}, 129.5, false},
}

func product(sku string) (Product, bool) {
	i := slices.IndexFunc(catalogue, func(p Product) bool { return p.SKU == sku })
	return catalogue[max(i, 0)], i >= 0
}

func searchProducts(_ *account, r *http.Request) (any, error) {
	words := strings.Fields(strings.ToLower(r.FormValue("query")))
	most, unlimited := strconv.ParseFloat(r.FormValue("max_price"), 64)
	return slices.DeleteFunc(slices.Clone(catalogue), func(p Product) bool {
		text := strings.ToLower(p.SKU + p.Name.EN + p.Name.ZH + p.Notes.EN + p.Notes.ZH)
		named := len(words) == 0 || slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, strings.TrimSuffix(word, "s")) })
		return !named || unlimited == nil && p.Price > most
	}), nil
}
