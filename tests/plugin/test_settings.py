import pytest

from coldstart.errors import SettingError
from coldstart_ls.settings import parse_settings


@pytest.mark.parametrize(
    "typed",
    [
        '{"budget": 50}',
        "50",
        " 50\n",
        '"50"',
        50,
        {"budget": 50},
        '{"Budget": "50"}',
        "budget: 50",
        "budget=50",
        "{budget: 50,}",
        "{'budget': 50}",
        '{" budget ": " 50 "}',
        '{"budget": 50.0}',
        "{\u201cbudget\u201d: 50}",
        "\ufeff50",
        "5%",
        "5 %",
        '{"budget": "5 %"}',
        "budget: 5,0%",
        '{\r\n  "seed": 0,\r\n  "budget": 50,\r\n  "pretrain_steps": null\r\n}',
        "seed: 0\nbudget: 50",
    ],
)
def test_settings_as_people_type_them(typed):
    assert parse_settings(typed, None).budget_of(1000) == 50


@pytest.mark.parametrize("typed", [None, "", "  ", "{}"])
def test_no_settings_mean_the_defaults(typed):
    settings = parse_settings(typed, None)
    assert (settings.budget_of(5000), settings.strategy, settings.prefill) == (
        100,
        "adaptive-fps",
        "confident",
    )


def test_names_and_values_ignore_case_and_separators():
    settings = parse_settings(
        "After Budget: Review; strategy=Cold_PAWS, color: 0, flip: no, budget: 1,000", None
    )
    assert (settings.after_budget, settings.strategy) == ("review", "cold-paws")
    assert (settings.colour, settings.flip, settings.budget_of(5000)) == (0, False, 1000)


def test_json_lists_and_escapes_are_read(tmp_path):
    (tmp_path / "Müller\u2019s.safetensors").touch()
    for encoder in ("M\\u00fcller\\u2019s", "Müller\u2019s"):
        typed = f'{{"pretext": ["rotation", "Jigsaw"], "encoder": "{encoder}.safetensors"}}'
        settings = parse_settings(typed, tmp_path)
        assert settings.pretext == "jigsaw+rotation"
        assert settings.encoder.endswith("Müller\u2019s.safetensors")


def test_the_paper_preset_yields_to_what_is_typed():
    settings = parse_settings("preset: paper, crop: 0.5", None)
    assert (settings.encoder, settings.strategy, settings.crop) == ("resnet34", "fps", 0.5)


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ('{"budgte": 5}', "'budgte': did you mean 'budget'"),
        ("-5", "budget.*-5"),
        ("2.5", "budget"),
        ("1.000", "budget"),
        ('{"budget": 1.000}', "budget"),
        ('{"budget": [5]}', "budget"),
        ('{"budget": NaN}', "budget must"),
        ('{"budget": 5, "budget": 6}', "twice"),
        ('{"budget": ' + "[" * 5000, "cannot read|budget"),
        ("120%", "budget"),
        ("budget: true", "budget"),
        ("{budget: 8", "cannot read"),
        ("budget: 5, Budget: 6", "twice"),
        ("strategy: best", "adaptive-fps"),
        ("prefill: x", "prefill"),
        ("[object Object]", "type them again"),
        ("encoder: dinov2-smal", "did you mean"),
        ("seed: -1", "seed"),
        ("x" * 20_000, "characters"),
        ("pretext: mirror", "jigsaw"),
        ("encoder: local-dir:/etc", "encoder"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_setting_is_named(typed, words):
    with pytest.raises(SettingError, match=words):
        parse_settings(typed, None)


def test_files_come_only_from_the_models_folder(tmp_path):
    models = tmp_path / "models"
    models.mkdir()
    for path in (models / "ours.safetensors", tmp_path / "other.safetensors"):
        path.touch()
    assert parse_settings("encoder: ours.safetensors", models).encoder == str(
        models / "ours.safetensors"
    )
    for name in ("../other.safetensors", tmp_path / "other.safetensors", "~/x.safetensors"):
        for key in ("encoder", "features"):
            with pytest.raises(SettingError, match="models folder"):
                parse_settings({key: str(name)}, models)
    with pytest.raises(SettingError, match="--models-dir"):
        parse_settings("encoder: ours.safetensors", None)
