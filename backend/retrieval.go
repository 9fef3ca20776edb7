package backend

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gqtui/internal/llm"
	"gqtui/internal/nn"
	"gqtui/internal/plan"
	"gqtui/ioformats/checkpoint"
)

// Rank has an embedder or a reranker order passages by a query. It reports Progress and
// Ranked, and with Compare the checkpoint's Ranked too.
type Rank struct {
	Plan           plan.Plan
	Against        *checkpoint.Checkpoint // as in a Prompt
	Query          string
	Passages       []string
	Exact, Compare bool
}

// Ranked is one side's answer to a Rank.
type Ranked struct {
	Side Side
	// Scores are by passage: a reranker's, or the cosine to the query. Order lists the passages, the best first.
	Scores []float64
	Order  []int
	// Embeddings are the query's and then each passage's. A reranker has none.
	Embeddings  [][]float32
	Tokens      [][]int32 // of each text that was read
	Rate        float64   // tokens a second
	Activations string
}

// Agreed is the result of an Eval of an embedder or a reranker.
type Agreed struct {
	llm.Agreement
	Activations string
}

func (Ranked) isReport() {}
func (Agreed) isReport() {}

func (w *Worker) reader() (llm.Reader, error) {
	if err := w.checkpoint.Runnable(); err != nil {
		return llm.Reader{}, err
	}
	t, err := w.checkpoint.Tokenizer()
	return llm.Reader{Config: w.checkpoint.Config, Tokenizer: t}, err
}

func (job Rank) texts(r llm.Reader) (texts []llm.Text, err error) {
	add := func(text llm.Text, failure error) { texts, err = append(texts, text), errors.Join(err, failure) }
	ranks := r.Config.Retrieval.Ranks()
	if !ranks {
		add(r.Query(job.Query))
	} else if len(job.Passages) == 0 {
		return nil, errors.New("a reranker scores passages, and there are none; give some after the query")
	}
	for i := 0; i < len(job.Passages) && err == nil; i++ {
		if ranks {
			add(r.Pair(job.Query, job.Passages[i]))
		} else {
			add(r.Passage(job.Passages[i]))
		}
	}
	return texts, err
}

func (job Rank) run(ctx context.Context, w *Worker, report func(Report)) error {
	defer w.turns.enter(foreground)()
	reader, err := w.reader()
	if err != nil {
		return err
	}
	texts, err := job.texts(reader)
	if err != nil {
		return err
	}
	sequences := llm.Pack(reader.Config, texts, llm.ChunkLength)
	return w.withSides(ctx, sides{job.Plan, job.Against, job.Compare, false, w.projectingBytes(sequences, job.Exact)}, report, func(models []*llm.Model) error {
		return job.rank(ctx, w, models, texts, sequences, report)
	})
}

func (job Rank) rank(ctx context.Context, w *Worker, models []*llm.Model, texts []llm.Text, sequences []nn.Sequence, report func(Report)) error {
	for side, model := range models {
		began := time.Now()
		outputs, activations, err := model.Project(ctx, w.device, job.Exact, sequences, func(done int) {
			report(Progress{Scoring, int64(side*len(sequences) + done), int64(len(models) * len(sequences))})
		})
		if err != nil {
			return err
		}
		ranked := w.ranked(outputs)
		for _, text := range texts {
			ranked.Tokens, ranked.Rate = append(ranked.Tokens, text.Tokens), ranked.Rate+float64(len(text.Tokens))
		}
		ranked.Side, ranked.Activations, ranked.Rate = Side(side), activations, ranked.Rate/time.Since(began).Seconds()
		report(ranked)
	}
	return nil
}

func (w *Worker) ranked(outputs [][]float32) (r Ranked) {
	retrieval := w.checkpoint.Retrieval()
	for i, output := range outputs {
		if retrieval.Ranks() {
			r.Scores = append(r.Scores, llm.Relevance(retrieval, output))
			continue
		}
		if retrieval.Normalize {
			output = llm.Normalized(output)
		}
		if r.Embeddings = append(r.Embeddings, output); i > 0 {
			r.Scores = append(r.Scores, llm.Cosine(outputs[0], output))
		}
	}
	r.Order = llm.Ranking(len(r.Scores), func(i int) float64 { return r.Scores[i] })
	return r
}

func (w *Worker) projectingBytes(sequences []nn.Sequence, exact bool) int64 {
	longest := len(slices.MaxFunc(sequences, func(a, b nn.Sequence) int { return len(a.Tokens) - len(b.Tokens) }).Tokens)
	return w.sessionBytes(longest, 0, exact) * int64(1+longest/llm.ChunkLength)
}

// trials cuts a text into sequences of about a length, for an embedder or a reranker. A count of 0 takes all.
func (w *Worker) trials(text string, length, count int) ([]nn.Sequence, error) {
	reader, err := w.reader()
	if err != nil {
		return nil, err
	}
	passages := llm.Passages(text)
	if len(passages) < 2 {
		return nil, errors.New("the text gives one passage, and scoring needs several: give one on each line, or paragraphs")
	}
	if count > 0 && count < len(passages) {
		passages = passages[:min(len(passages), count*length)]
	}
	texts, err := reader.Trials(passages)
	if err != nil {
		return nil, fmt.Errorf("reading the text: %w", err)
	}
	sequences := llm.Pack(reader.Config, texts, length)
	if count > 0 && count < len(sequences) {
		count = max(count, 3-len(sequences[0].Pooled)) // for two texts
		sequences = sequences[:count]
	}
	return sequences, nil
}
