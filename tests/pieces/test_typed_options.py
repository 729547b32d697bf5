import pytest

from dddk_django.pieces import Option, match_option


@pytest.mark.parametrize(
    ("labels", "text", "expected"),
    [
        (["Men's", "Kids"], "Men’s", "Men's"),
        (["Men’s", "Kids"], "men's", "Men’s"),
        (["Men’s", "Kids"], "Men´s", "Men’s"),
        (['12" – large', "Small"], "12” - large", '12" – large'),
        (["Sí", "No"], "si", "Sí"),
        (["No, thanks", "Yes"], "no thanks", "No, thanks"),
        (["1,5 kg", "2 kg"], "15 kg", None),
        (["Cafe", "Tea"], "café", "Cafe"),
        (["İptal", "Devam"], "iptal", "İptal"),
        (["ışık", "Devam"], "IŞIK", "ışık"),
        (["Łódź", "Kraków"], "lodz", "Łódź"),
        (["نَعَم", "لا"], "نعم", "نَعَم"),
        (["❤️", "👍"], "❤", "❤️"),
        (["☕ Coffee", "Tea"], "☕\ufe0f coffee", "☕ Coffee"),
        (["Si", "Sí"], "sí", "Sí"),
        (["bàn", "bán"], "ban", None),
        (["bàn", "ghế"], "bán", None),
        (["かき", "もも"], "かぎ", None),
        (["Sí", "No"], "\ufe0f", None),
    ],
)
def test_typed_text_matches_the_option_that_the_visitor_means(labels, text, expected):
    option = match_option([Option(str(index), label) for index, label in enumerate(labels)], text)
    assert (option and option.label) == expected
