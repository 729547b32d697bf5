"""Words that carry no topic. The lists are model-written."""

ENGLISH_STOP_WORDS = """
    a about after again all also am an and any anything are aren as at be because been before being
    both but by can cannot could couldn d did didn do does doesn doing don during each for from had
    has hasn have haven having he her here hers him his how i if in into is isn it its itself just
    ll m many may me might more most much must my myself no nor not of on once only or other our
    ours please re s same shall she should shouldn so some something such t than that the their
    theirs them then there these they this those through to too until us ve very was wasn we were
    weren what when where which while who whom whose why will with won would wouldn you your yours
""".split()  # noqa: SIM905

THANKS = """
    thanks, thank you, many thanks, thx, ty, cheers, danke, dankeschön, vielen dank, gracias,
    muchas gracias, merci, grazie, obrigado, obrigada, bedankt, dank je, dank u, tack, takk, tak,
    kiitos, dziękuję, děkuji, köszönöm, mulțumesc, teşekkürler, teşekkür ederim, sağol, sağ ol,
    terima kasih, cảm ơn, спасибо, благодарю, дякую, ευχαριστώ, شكرا, תודה, धन्यवाद, शुक्रिया, 谢谢,
    謝謝, ありがとう, 감사합니다, 감사해요, 고맙습니다, 고마워요, ขอบคุณ
""".split(",")  # noqa: SIM905

# The phrases of an unspaced script also match in sequence, so its particles are listed alone.
SMALL_TALK = """
    hi, hii, hello, hey, heya, hiya, howdy, yo, greetings, good morning, good afternoon,
    good evening, good day, good night, morning, evening, how are you, how are you doing,
    how are you today, how is it going, how s it going, what s up, anyone there, anybody there,
    thanks a lot, thanks for your help, thanks for the help, thank you for your help, that helps,
    that helped, bye, goodbye, good bye, see you, take care, have a nice day, have a good day,
    have a great day, ok, okay, yes, yeah, yep, nope, sure, great, cool, nice, fine, good, perfect,
    awesome, got it, never mind, sorry, team, everyone, folks, lol, haha, wow, alright, helpful,
    really, brilliant, amazing, excellent, wonderful, understood, makes sense, sounds good,
    nice to meet you, how is your day, how s your day, how s your day going, no problem,
    hallo, guten tag, guten morgen, guten abend, moin, servus, grüß gott, wie geht s, wie geht es,
    danke schön, tschüss, auf wiedersehen, ja, nein, alles klar, super,
    hola, buenas, buenos días, buenas tardes, buenas noches, qué tal, cómo estás, adiós,
    hasta luego, sí, vale, bonjour, bonsoir, salut, coucou, ça va, comment allez vous,
    comment vas tu, merci beaucoup, bonne journée, bonne soirée, à bientôt, parfait, au revoir, oui,
    non, d accord, ciao, salve, buongiorno, buonasera, grazie mille, arrivederci, olá, oi, bom dia,
    boa tarde, boa noite, tudo bem, tchau, hoi, goedemorgen, goedemiddag, goedendag, doei, hej, hei,
    moi, cześć, dzień dobry, ahoj, dobrý den, szia, bună, bună ziua, merhaba, merhabalar, selam,
    günaydın, iyi günler, iyi akşamlar, nasılsın, nasılsınız, görüşürüz, tamam, evet, hayır, halo,
    selamat pagi, xin chào, chào bạn, привет, здравствуйте, добрый день, доброе утро, добрый вечер,
    как дела, спасибо большое, большое спасибо, до свидания, хорошо, понятно, пока, да, нет, привіт,
    γεια, γεια σας, καλημέρα, مرحبا, أهلا, السلام عليكم, صباح الخير, مساء الخير, كيف حالك, سلام,
    שלום, नमस्ते, नमस्कार, कैसे हैं, कैसे हो, ठीक है, अलविदा, हाँ, 你好, 您好, 嗨, 哈囉, 早上好, 早安,
    下午好, 午安, 晚上好, 在吗, 在嗎, 好的, 再见, 再見, 你, 您, 吗, 嗎, 啊, 呀, 了, こんにちは,
    こんばんは, おはよう, ございます, ございました, どうも, はい, いいえ, お元気ですか, すみません,
    よろしく, お願いします, わかりました, 分かりました, 了解です, さようなら, 안녕, 안녕하세요,
    안녕히 계세요, 네, 아니요, 정말, 알겠습니다, สวัสดี, สบายดีไหม, โอเค, ลาก่อน, มาก, นะ, ครับ, ค่ะ, คะ
""".split(",")  # noqa: SIM905

# Beside an identifier, these only ask for an order.
ORDER_PHRASES = """
    order, number, status, track, tracking, check, ref, reference, id, nr, bestellung, nummer,
    pedido, número, commande, numéro, ordine, sipariş, siparişim, numaralı, nerede, заказ, заказа,
    ऑर्डर, मेरा, कहाँ, 我的, 订单, 訂單, 号, 號, 是, 在哪里, 在哪裡,
    请, 請, 帮我, 幫我, 查, 一下, 注文, 番号, は, の, どこ, です, か, 주문, 번호, 제, 내, 은, 는,
    어디, 있나요, 입니다, คำสั่งซื้อ, ออเดอร์, หมายเลข, อยู่, ที่, ไหน
""".split(",")  # noqa: SIM905
