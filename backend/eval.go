package backend

import (
	"cmp"
	"context"
	"fmt"

	"gqtui/internal/llm"
)

func (job Eval) run(ctx context.Context, w *Worker, report func(Report)) error {
	defer w.turns.enter(foreground)()
	stored, err := w.storedVersion()
	if err != nil {
		return err
	}
	length := llm.ChunkLength
	if job.Against != nil && job.Against.Config != nil {
		length = min(length, job.Against.Config.Context)
	}
	chunks, err := w.chunks(cmp.Or(job.Text, llm.EvalText), length, job.Chunks)
	if err != nil {
		return err
	}
	sessions := 2 * w.sessionBytes(len(chunks[0]), len(chunks[0]), job.Exact)
	if job.Against != nil {
		err := guard(w.checkpoint.Path+" or "+job.Against.Path, func() error { return job.scoreOther(ctx, w, stored, sessions, chunks, report) })
		return cmp.Or(job.Against.Changed(), err)
	}
	if err := w.prepare(ctx, job.Plan, report); err != nil {
		return err
	}
	models, release, err := w.loadWithin(ctx, sessions, report, stored, w.planned(stored, job.Plan))
	if err != nil {
		return err
	}
	defer release()
	return job.score(ctx, w.device, models[0], models[1], chunks, report)
}

// scoreOther scores another checkpoint, as it is stored.
func (job Eval) scoreOther(ctx context.Context, w *Worker, stored version, sessions int64, chunks [][]int32, report func(Report)) error {
	other := New(job.Against, w.device, w.host, w.threads)
	defer other.Close()
	scored, err := other.storedVersion()
	if err != nil {
		return err
	}
	if err := w.checkMemory(w.heldBytes(stored)+other.heldBytes(scored), sessions, runningShare); err != nil {
		return err
	}
	references, releaseReference, err := w.load(ctx, report, stored)
	if err != nil {
		return err
	}
	defer releaseReference()
	models, release, err := other.load(ctx, report, scored)
	if err != nil {
		return err
	}
	defer release()
	return job.score(ctx, w.device, references[0], models[0], chunks, report)
}

func (job Eval) score(ctx context.Context, device Device, reference, model *llm.Model, chunks [][]int32, report func(Report)) error {
	pair, err := llm.NewPair(device, reference, model, job.Exact, len(chunks[0]))
	if err != nil {
		return err
	}
	defer pair.Close()
	score, err := pair.Score(ctx, chunks, func(done int) { report(Progress{Scoring, int64(done), int64(len(chunks))}) })
	if err == nil {
		report(Scored{score, pair.Activations()})
	}
	return err
}

// chunks cuts a text into runs of tokens that the model's context holds. A count of 0 takes all.
func (w *Worker) chunks(text string, length, count int) ([][]int32, error) {
	vocabulary, err := w.checkpoint.Tokenizer()
	if err != nil {
		return nil, err
	}
	length = min(length, w.checkpoint.Config.Context)
	// Read only as much of a long text as gives a chunk to spare, in which its cut is lost.
	const usualTokenBytes = 8
	end := len(text)
	if count > 0 && count < len(text) {
		end = min((count+1)*length*usualTokenBytes, end)
	}
	tokens, err := vocabulary.Encode(text[:end])
	if err == nil && end < len(text) && len(tokens) < (count+1)*length {
		tokens, err = vocabulary.Encode(text)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the text: %w", err)
	}
	bos, added := vocabulary.BOS()
	if !added {
		bos = llm.NoBOS
	}
	chunks, err := llm.Chunks(tokens, length, bos)
	if count > 0 && count < len(chunks) {
		chunks = chunks[:count]
	}
	return chunks, err
}
