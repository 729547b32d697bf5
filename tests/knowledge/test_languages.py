"""Short pages and messages that declare no language."""

import pytest

from dddk_django.knowledge import Document, FileSource
from dddk_django.knowledge.analysis import detect_language
from dddk_django.knowledge.message_filter import has_topic
from dddk_django.models.knowledge import Passage
from tests.knowledge.conftest import find_ids, run_index

PAGES = {
    "en": "Order a café crème or a jalapeño bagel from the menu.",
    "fr": "Les frais de port sont offerts dès 50 €, hors main-d’œuvre.",
    "tr": "Su ısıtıcıları iki yıl garantilidir.",
    "ru": "Посылки отправляем за два дня.",
    "pl": "Przesyłkę można zwrócić w ciągu trzydziestu dni.",
    "hi": "शिपिंग मुफ़्त है।",
}
ENCODINGS = {"en": "cp1252", "fr": "cp1252", "tr": "cp1254", "ru": "cp1251", "pl": "cp1250"}
# For each language: messages without a topic, and a question.
MESSAGES = {
    "fr": ("Bonjour, comment allez-vous ?|Où est ma commande 10423 ?", "Merci, et les retours ?"),
    "tr": ("İyi günler|10423 numaralı siparişim nerede?", "Merhaba, iade"),
    "ru": ("Здравствуйте, как дела?|Где мой заказ 10423?", "Привет, а доставка?"),
    "ja": ("どうもありがとうございます|注文10423はどこですか", "注文10423を返品できますか"),
    "ko": ("정말 감사합니다|제 주문 10423 어디 있나요?", "주문 10423 반품 가능한가요"),
    "th": ("ขอบคุณมากค่ะ|สวัสดี ครับ|ออเดอร์ 10423 อยู่ไหน", "สวัสดีครับค่าส่งเท่าไหร่"),
    "hi": ("नमस्ते, आप कैसे हैं?|मेरा ऑर्डर 10423 कहाँ है?", "नमस्ते, वारंटी?"),
}


def test_language_of_one_sentence_is_detected():
    assert list(map(detect_language, PAGES.values())) == list(PAGES)


def test_spelling_variants_match(create_base):
    base = create_base(lambda: [Document(code, "", text) for code, text in PAGES.items()])
    queries = {"oeuvre": ["fr"], "ISITICI": ["tr"], "посылку": ["ru"], "मुफ्त": ["hi"]}
    assert {query: find_ids(base, query) for query in queries} == queries


def test_short_file_in_a_windows_code_page_is_decoded(create_base, tmp_path):
    for code, encoding in ENCODINGS.items():
        (tmp_path / f"{code}.txt").write_bytes(PAGES[code].encode(encoding))
    create_base(FileSource(tmp_path))
    run_index()
    assert set(Passage.objects.values_list("text", flat=True)) == set(map(PAGES.get, ENCODINGS))


@pytest.mark.parametrize("language", MESSAGES)
def test_only_a_question_has_a_topic(language):
    others, question = MESSAGES[language]
    messages = [*others.split("|"), question]
    languages = [language if language in PAGES else "en"]
    assert [text for text in messages if has_topic(text, languages, lambda _: False)] == [question]
