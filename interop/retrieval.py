"""Make small random embedders and rerankers, and give sentence-transformers' outputs.

retrieval.py make OUT BYTE_TOKENIZER       a folder for each case; prints their names
retrieval.py run QUERY PASSAGES MODEL...   each model's token ids, and embeddings or scores
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from families import randomize

SIZES = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "max_position_embeddings": 514,
}
DECODER = {"num_key_value_heads": 1, "head_dim": 32}
GEMMA = DECODER | {
    "use_bidirectional_attention": True,
    "query_pre_attn_scalar": 32,
    "sliding_window": 8,
    "layer_types": ["sliding_attention", "full_attention"],
}
TEXT = Path(__file__).parent.parent / "internal" / "tune" / "text" / "mixed.txt"


def trained(unigram: bool) -> transformers.PreTrainedTokenizerFast:
    """Return a small tokenizer like BERT's, or like XLM-RoBERTa's."""
    if unigram:
        specials = ["<s>", "<pad>", "</s>", "<unk>"]
        tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram())
        steps = tokenizers.pre_tokenizers
        tokenizer.pre_tokenizer = steps.Sequence([steps.WhitespaceSplit(), steps.Metaspace()])
        trainer: tokenizers.trainers.Trainer = tokenizers.trainers.UnigramTrainer(
            vocab_size=1500, special_tokens=specials, unk_token="<unk>", show_progress=False
        )
        tokenizer.post_processor = tokenizers.processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    else:
        specials = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"]
        tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(unk_token="[UNK]"))
        tokenizer.normalizer = tokenizers.normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
        trainer = tokenizers.trainers.WordPieceTrainer(
            vocab_size=1500, special_tokens=specials, show_progress=False
        )
        tokenizer.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    tokenizer.train([str(TEXT)], trainer)
    roles = dict(zip(["cls_token", "pad_token", "sep_token", "unk_token"], specials, strict=True))
    inputs = ["input_ids", "attention_mask"] + ([] if unigram else ["token_type_ids"])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, model_input_names=inputs, **roles)


def save(folder: Path, loader: type[Any], family: str, tokenizer: object, **keys: object) -> str:
    """Save a random model with its tokenizer."""
    assert isinstance(tokenizer, transformers.PreTrainedTokenizerFast)
    config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), **SIZES | keys)
    randomize(loader.from_config(config)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def embedder(folder: str, pooling: str, *steps: torch.nn.Module, **prompts: str) -> None:
    """Add the modules of sentence-transformers to a model."""
    body = modules.Transformer(folder, max_seq_length=48)
    model = SentenceTransformer(modules=[body, modules.Pooling(64, pooling), *steps], prompts=prompts)
    model.save(folder + ".new", create_model_card=False)
    shutil.rmtree(folder)
    Path(folder + ".new").rename(folder)


def make(out: Path, byte_tokenizer: Path) -> None:
    """Write every case."""
    words, pieces = trained(unigram=False), trained(unigram=True)
    bytewise = transformers.PreTrainedTokenizerFast.from_pretrained(byte_tokenizer, chat_template=None)
    bytewise.pad_token = bytewise.eos_token
    bytewise.add_tokens(["yes", "no"])
    body, ranker = transformers.AutoModel, transformers.AutoModelForSequenceClassification
    linear: dict[str, Any] = {"bias": False, "activation_function": torch.nn.Identity()}
    embedder(save(out / "bert", body, "bert", words), "cls", modules.Normalize(), query="find: ")
    embedder(save(out / "bert-dense", body, "bert", words), "mean", modules.Dense(64, 32))
    embedder(save(out / "xlm-roberta", body, "xlm-roberta", pieces, type_vocab_size=1), "mean")
    embedder(save(out / "nomic_bert", body, "nomic_bert", words), "mean")
    embedder(save(out / "qwen3", body, "qwen3", bytewise, **DECODER), "lasttoken", query="Find\nQuery:")
    dense = modules.Dense(64, 128, **linear), modules.Dense(128, 64, **linear), modules.Normalize()
    embedder(save(out / "gemma", body, "gemma3_text", bytewise, **GEMMA), "mean", *dense, document="text: ")
    save(out / "bert-reranker", ranker, "bert", words, num_labels=1)
    save(out / "xlm-roberta-reranker", ranker, "xlm-roberta", pieces, num_labels=1, type_vocab_size=1)
    longer = DECODER | {"max_position_embeddings": 2048}
    save(out / "qwen3-reranker", transformers.AutoModelForCausalLM, "qwen3", bytewise, **longer)
    print(json.dumps(sorted(folder.name for folder in out.iterdir())))


def judged(model: str, query: str, passages: list[str]) -> dict[str, Any]:
    """Score as the card of Qwen3-Reranker does."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    loaded = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    before = (
        "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the "
        'Instruct provided. Note that the answer can only be "yes" or "no".<|im_end|>\n<|im_start|>user\n'
        "<Instruct>: Given a web search query, retrieve relevant passages that answer the query\n"
    )
    after = "<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
    texts = [f"{before}<Query>: {query}\n<Document>: {passage}{after}" for passage in passages]
    tokens = tokenizer(texts, add_special_tokens=False).input_ids
    yes, no = tokenizer.convert_tokens_to_ids(["yes", "no"])
    logits = [loaded(torch.tensor([ids])).logits[0, -1] for ids in tokens]
    scores = [float(row[yes] - row[no]) for row in logits]
    return {"tokens": tokens, "scores": scores, "untyped": scores}


def run(model: str, query: str, passages: list[str]) -> dict[str, Any]:
    """Return what a model makes of a query and its passages. Untyped scores give every token type 0."""
    if "qwen3-reranker" in model:
        return judged(model, query, passages)
    if "Classification" in transformers.AutoConfig.from_pretrained(model).architectures[0]:
        ranker, pairs = CrossEncoder(model), [(query, passage) for passage in passages]
        scores = ranker.predict(pairs, activation_fn=torch.nn.Identity()).tolist()
        tokens = [ranker.tokenizer(*pair, truncation=True).input_ids for pair in pairs]
        untyped = [float(ranker.model(torch.tensor([ids])).logits[0, 0]) for ids in tokens]
        return {"tokens": tokens, "scores": scores, "untyped": untyped}
    loaded = SentenceTransformer(model)
    prompts = [loaded.prompts.get(name) or "" for name in ["query", *["document"] * len(passages)]]
    texts = [prompt + text for prompt, text in zip(prompts, [query, *passages], strict=True)]
    return {
        "tokens": loaded.tokenizer(texts, truncation=True, max_length=loaded.max_seq_length).input_ids,
        "texts": texts,
        "embeddings": [loaded.encode_query(query).tolist(), *loaded.encode_document(passages).tolist()],
    }


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    if sys.argv[1] == "make":
        make(Path(sys.argv[2]), Path(sys.argv[3]))
    else:
        print(json.dumps([run(model, sys.argv[2], json.loads(sys.argv[3])) for model in sys.argv[4:]]))
