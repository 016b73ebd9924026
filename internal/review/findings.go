package review

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"skillbus/internal/mask"
	"skillbus/internal/route"
	"skillbus/internal/skill"
)

// Pieces of the queries. $1 is the agent, and $2 the start of the period.
const (
	inPeriod = `agent = $1 AND time >= toDateTime($2)`
	seen     = `uniqExact(epoch, input) AS n, uniqExact(user) AS users, argMax(id, time) AS latest`
	// gist makes one text of those that differ only in case, numbers and punctuation.
	gist = `trimBoth(replaceRegexpAll(lowerUTF8(text), '[\\p{N}\\p{P}\\s]+', ' '))`
	// passedOn is a turn that the router gave to one skill, whose model gave all of it to another.
	passedOn = `routed_skill != '' AND skill != routed_skill AND route_method IN ('sure', 'best_guess', 'model') AND (epoch, input) NOT IN (
		SELECT epoch, input FROM calls WHERE ` + inPeriod + ` AND tool = '` + skill.ToolSwitch + `' AND JSONExtractString(arguments, 'done') != '')`
)

func (r *reviewer) query(ctx context.Context, rows any, sql string) error {
	return r.traces.Select(ctx, rows, sql, r.Agent, max(0, r.Since.Unix()))
}

// excerpt makes one short line. It masks again, as the traces may be kept unmasked.
func excerpt(text string) string {
	const longest = 160
	runes := []rune(strings.Join(strings.Fields(mask.Text(text)), " "))
	if len(runes) > longest {
		return string(runes[:longest]) + "…"
	}
	return string(runes)
}

func (r *reviewer) count(ctx context.Context) error {
	var rows []struct {
		Turns uint64    `ch:"n"`
		First time.Time `ch:"earliest"`
	}
	err := r.query(ctx, &rows, `SELECT countIf(time >= toDateTime($2)) AS n, min(time) AS earliest FROM bot_turns WHERE agent = $1 GROUP BY agent`)
	if len(rows) > 0 {
		r.Turns, r.FirstTrace = rows[0].Turns, rows[0].First
	}
	return err
}

func (r *reviewer) failures(ctx context.Context) error {
	err := r.query(ctx, &r.Failures, `SELECT skill AS of, cause, argMax(detail, time) AS example, `+seen+` FROM (
		SELECT skill, if(status = 'error', toString(error_class), 'handoff') AS cause, if(status = 'error', error, handoff_reason) AS detail, time, user, id, epoch, input
		FROM bot_turns WHERE `+inPeriod+` AND status IN ('error', 'handoff')
		UNION ALL
		SELECT skill, concat(tool, ': ', error_class), error, time, user, id, epoch, input
		FROM calls WHERE `+inPeriod+` AND status IN ('failed', 'rejected', 'unknown')
		UNION ALL
		SELECT skill, 'thumb down', comment, time, user, id, epoch, input FROM feedback WHERE `+inPeriod+` AND rating = 'down'
	) WHERE skill != '' GROUP BY skill, cause ORDER BY skill, users DESC, n DESC, cause LIMIT 3 BY skill`)
	for i := range r.Failures {
		r.Failures[i].Example = excerpt(r.Failures[i].Example)
	}
	return err
}

func (r *reviewer) untaken(ctx context.Context) error {
	err := r.query(ctx, &r.Untaken, `SELECT argMax(text, time) AS said, toString(argMax(route_method, time)) AS route, `+seen+`
		FROM bot_turns WHERE `+inPeriod+` AND route_method IN ('out_of_scope', 'unclear')
		GROUP BY `+gist+` ORDER BY users DESC, n DESC, said LIMIT `+strconv.Itoa(listed))
	for i := range r.Untaken {
		r.Untaken[i].Text = excerpt(r.Untaken[i].Text)
	}
	return err
}

func (r *reviewer) unused(ctx context.Context) error {
	var uses []Unused
	// A skill that another calls is recorded as that one's tool.
	err := r.traces.Select(ctx, &uses, `SELECT name AS of, max(time) AS last FROM (
		SELECT toString(skill) AS name, time FROM bot_turns WHERE agent = $1
		UNION ALL SELECT toString(if(effect = '', tool, skill)), time FROM calls WHERE agent = $1
	) GROUP BY name`, r.Agent)
	last := map[string]time.Time{}
	for _, use := range uses {
		last[use.Skill] = use.Last
	}
	for _, s := range r.agent.Skills {
		if !r.FirstTrace.IsZero() && time.Since(last[s.Name]) >= Idleness {
			r.Unused = append(r.Unused, Unused{s.Name, last[s.Name]})
		}
	}
	return err
}

func (r *reviewer) overlaps(ctx context.Context) error {
	err := r.query(ctx, &r.Overlaps, `SELECT toString(least(skill, routed_skill)) AS a, toString(greatest(skill, routed_skill)) AS b, count() AS n
		FROM bot_turns WHERE `+inPeriod+` AND `+passedOn+` GROUP BY a, b ORDER BY n DESC, a, b LIMIT `+strconv.Itoa(listed))
	r.Overlaps = slices.DeleteFunc(r.Overlaps, func(o Overlap) bool { return r.agent.Skill(o.A) == nil || r.agent.Skill(o.B) == nil })
	for _, pair := range route.Classifier(r.agent).Confusable() {
		a, b := r.agent.Routed[pair.A].Name, r.agent.Routed[pair.B].Name
		if i := slices.IndexFunc(r.Overlaps, func(o Overlap) bool { return o.A == a && o.B == b }); i >= 0 {
			r.Overlaps[i].Similarity = pair.Similarity
		} else if len(r.Overlaps) < listed {
			r.Overlaps = append(r.Overlaps, Overlap{A: a, B: b, Similarity: pair.Similarity})
		}
	}
	return err
}

// chains leaves out what fewer than three users did, and the tools of a skill that is composed already.
func (r *reviewer) chains(ctx context.Context) error {
	err := r.query(ctx, &r.Chains, `SELECT of, steps, `+seen+` FROM (
		SELECT '' AS of, [toString(previous_skill), toString(skill)] AS steps, time, user, id, epoch, input
		FROM bot_turns WHERE `+inPeriod+` AND previous_skill != '' AND skill NOT IN ('', previous_skill) AND status != 'error'
		UNION ALL
		SELECT toString(skill), arrayCompact(arrayMap(call -> call.2, arraySort(groupArray((start, toString(tool)))))) AS tools, time, user, id, epoch, input
		FROM calls WHERE `+inPeriod+` AND effect != '' AND status IN ('ok', 'unconfirmed')
			AND (epoch, input) IN (SELECT epoch, input FROM bot_turns WHERE `+inPeriod+` AND tool_calls > 1 AND model_calls > 1)
		GROUP BY skill, time, user, id, epoch, input HAVING length(tools) > 1
	) GROUP BY of, steps HAVING users >= 3 ORDER BY users DESC, n DESC, of, steps LIMIT `+strconv.Itoa(5*listed))
	r.Chains = slices.DeleteFunc(r.Chains, func(c Chain) bool {
		s := r.agent.Skill(c.Skill)
		return c.Skill != "" && (s == nil || s.Flow != nil)
	})
	r.Chains = r.Chains[:min(len(r.Chains), listed)]
	return err
}
