package eval

import (
	_ "embed"
	"html/template"
	"io"

	"github.com/go-analyze/charts"
)

var (
	//go:embed page.html
	pageSource string
	page       = template.Must(template.New("page").Parse(pageSource))
)

// card is one skill, or the whole agent, in both versions.
type card struct {
	Title, Version string
	Radar          template.HTML
	Rows           []cardRow
	Cases          []cardCase
}

type cardRow struct {
	Label, Before, Now, Target string
	Missed                     bool
}

type cardCase struct {
	*Result
	Before Outcome
}

// WriteHTML writes a page that needs no other file, and no script.
func (r *Report) WriteHTML(out io.Writer) error {
	var before *SkillReport
	if r.Baseline != nil {
		before = &SkillReport{Summary: r.Baseline.Total}
	}
	cards := make([]card, 1+len(r.Skills))
	err := cards[0].fill(&SkillReport{Name: "All skills", Summary: r.Total}, before)
	for i := 0; i < len(r.Skills) && err == nil; i++ {
		err = cards[1+i].fill(r.Skills[i], r.Baseline.skill(r.Skills[i].Name))
	}
	if err != nil {
		return err
	}
	return page.Execute(out, struct {
		*Report
		Cards     []card
		JudgeNote string
	}{r, cards, r.judgeNote()})
}

func (c *card) fill(now, before *SkillReport) (err error) {
	c.Title, c.Version = now.Name, now.Version
	if c.Radar, err = radar(now, before); before == nil {
		before = &SkillReport{}
	}
	c.Rows = append(c.Rows, cardRow{Label: "cases passed", Before: before.passedOfAll(), Now: now.passedOfAll()})
	for _, metric := range metrics {
		row := cardRow{Label: metric.Label(), Before: before.cell(metric), Now: now.cell(metric)}
		if target, set := now.Targets[metric]; set {
			row.Target, row.Missed = metric.Show(target), now.misses(metric)
		}
		c.Rows = append(c.Rows, row)
	}
	c.Rows = append(c.Rows, cardRow{Label: "tokens a turn", Before: before.tokensPerTurn(), Now: now.tokensPerTurn()})
	old := before.byName()
	for i := range now.Cases {
		if result := &now.Cases[i]; result.Outcome != Passed || old[result.Name].Outcome == Failed {
			c.Cases = append(c.Cases, cardCase{result, old[result.Name].Outcome})
		}
	}
	return err
}

// radar draws the metrics that both versions measured, with the best at the rim. It takes three to make a shape.
func radar(now, before *SkillReport) (template.HTML, error) {
	versions, colors := []*SkillReport{now}, []charts.Color{charts.ColorFromHex("#2563eb")}
	if before != nil {
		versions, colors = []*SkillReport{before, now}, append([]charts.Color{charts.ColorFromHex("#d97706")}, colors...)
	}
	var axes []string
	var rims []float64
	values := make([][]float64, len(versions))
	for _, metric := range metrics {
		_, first := versions[0].Scores[metric]
		if _, last := now.Scores[metric]; !first || !last {
			continue
		}
		label := metric.Label()
		for i, version := range versions {
			value := version.Scores[metric]
			switch metric {
			case Pollution:
				label, value = "no pollution", 100-value
			case P95:
				target := max(now.Targets[P95], targetsOf(nil)[P95])
				label, value = "speed", 100*target/max(value, target)
			}
			values[i] = append(values[i], value)
		}
		axes, rims = append(axes, label), append(rims, 100)
	}
	if len(axes) < 3 {
		return "", nil
	}
	options := charts.NewRadarChartOptionWithData(values, axes, rims)
	options.Theme = charts.GetTheme(charts.ThemeLight).WithSeriesColors(colors)
	painter := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: 440, Height: 320})
	if err := painter.RadarChart(options); err != nil {
		return "", err
	}
	svg, err := painter.Bytes()
	return template.HTML(svg), err // its only words are the labels above
}
