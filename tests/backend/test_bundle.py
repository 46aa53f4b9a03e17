from collections import Counter

from coldstart import Learner, embed
from coldstart.bundle import Bundle
from coldstart.encoders.checkpoint import load_encoder
from coldstart.heads.conditions import Condition
from coldstart.options import Recipe
from pictures import QUICK


def test_a_saved_classifier_answers_a_conditional_question_only_where_it_is_asked(folder, tmp_path):
    pool = embed(folder, **QUICK)
    truth = dict(enumerate(path.split("/")[0] for path in pool.paths))
    finding, kind = Learner(pool.features), Learner(pool.features)
    finding.teach({row: "well" if name == "red" else "ill" for row, name in truth.items()})
    kind.teach({row: name for row, name in truth.items() if name != "red"})
    heads = {"finding": finding.fit.head, "kind": kind.fit.head}
    conditions = {"finding": [], "kind": [Condition((("finding", "ill"),))]}
    bundle = Bundle(load_encoder(Recipe(**QUICK)), finding.space.scaling, heads, conditions)
    bundle.save(file := tmp_path / "classifier.safetensors")
    answers = Counter(label for _, _, label, _ in Bundle.load(file).label(folder, pool.paths))
    assert answers == {"well": 24, "ill": 48, "green": 24, "blue": 24}
