"""The word lists and language names that language detection uses. Words are in lower case, split at apostrophes."""


def _split_words(text: str) -> frozenset[str]:
    """Split `text` at whitespace into a set."""
    return frozenset(text.split())


# Frequent in English conversation, including slang, and rare in other languages.
ENGLISH_MARKERS = _split_words("""
    about absolutely actually afternoon again agree all already alright always and another any anything are
    aren around ask at away awesome back bad be because been before being better book booking both but buy by bye call
    came can cannot card change check cool could couldn course day days did didn does doesn doing don done down else
    enough even evening ever every everything exactly excuse feel find fine first food for from fun get gets getting
    give go goes going good goodbye got great guess guys had happy has have haven having hear hello help here hey hi
    him his home hope how if into isn it its just keep kind know last let like little ll look looking looks lot love
    made make many maybe mean might money more morning most much must my need never new next nice night not nothing now
    number of off one only or other our out over people please pretty probably quite really right said same say see she
    should sir some someone something sorry sounds still sure take tell than thank thanks that the their them then
    there these they thing things think this those though thought three through time to today tomorrow too true try
    trying two up us use used very wait want wasn way we week welcome well went were what when where which while who
    why with won work works would wouldn wow wrong yes yet you your yours
    afk aight aint bae brb bro bruh btw cant cya didnt doesnt dont dunno fam fyi gimme gonna gotta gtg hbu huh idc idk
    ikr ily imo innit irl ive kinda lemme lmao lmk luv nah ngl nope nvm omg omw pls plz ppl rofl smh sry tbh thats tho
    thx tmrw ttyl uh wanna wassup whats whoa wtf wyd yea yeah yep yup
""")

# Evidence for no language: interjections, contraction suffixes, and words that English shares with other languages.
SHARED_WORDS = _split_words("""
    ah aha ahh also am an as aw aww do eh er ew ha hah haha he heh hehe her hm hmm ho hoo in is lol me mhm mm mwah no
    oh ohh ok okay on ooh oops ow re so ugh uhh um umm ve was will woo xd xoxo ya yay yo
""")

# Frequent in conversation in each language. A word can be in several lists. A word that is also frequent in English
# is in `AMBIGUOUS_MARKERS`, and then only distinguishes these languages from each other.
MARKERS_BY_LANGUAGE = {
    "es": _split_words("""
        acuerdo adios adiós ahora ahí al algo alguien antes aquí así aunque ayer ayuda ayudar aún bien buen buena
        buenas bueno buenos casa claro como con creo cuando cuenta cuál cuándo cuánto cómo de del desde después dias
        dice disculpe donde día días dónde el ella en entiendo entonces eres es esa ese eso espero esta estamos estas
        este esto estoy está están estás favor fue genial gracias gusta hace hacer hasta hay hola hoy igual jaja jajaja
        la las le listo llega llegado lo los luego mal mas mañana me mejor mi mis mismo momento muchas mucho muy más
        nada nadie necesito no noches nos nunca otra otro para pedido pena perdón perfecto pero poco podría por porque
        problema puede puedes puedo pues que quiero quién qué sabes se sea si siempre siento sigue sin solo son soy su
        sus sé sí también tardes te tengo tiene tienes todavía todo tu tú un una uno usted vale vamos verdad vez voy y
        ya yo él
    """),
    "pt": _split_words("""
        acho agora ainda ajuda ajudar algo alguém amanhã antes ao aqui as assim até aí beleza bem blz boa bom bora cadê
        casa certo chegou claro coisa com como conta da das de depois desculpa desculpe desde deu dia dias do dos e ela
        ele em encomenda entao entendi então essa esse esta estamos este estou está estão eu falar favor faz fazer fica
        foi gente gostaria hj hoje há isso isto já kkk kkkk lá mais mas me mesmo meu meus minha minhas momento muito na
        nada nao nem no noite nos nossa nunca não né obrigada obrigado oi olá onde ontem os ou para pedido pela pelo
        perfeito pode por porque posso pra preciso problema qual quando que quem queria quero se sei sem sempre senhor
        seu sim sou sua são só também tarde tchau te tem tenho tudo tá tô um uma vai valeu vamos vc vez voce você vocês
        vou é ótimo
    """),
    "fr": _split_words("""
        accord ai aide aider alors après as au aujourd aussi autre avec avez avoir beaucoup bien bientôt bon bonjour
        bonne bonsoir c ce cela ces cette chez colis commande comme comment compte coucou d dans de demain depuis des
        dit donc du déjà désolé désolée elle en encore es est et faire fait faut hui il ils j jamais je journée l la le
        les leur lui là ma mais mdr me merci mes moi mon même n ne non nous on ou ouais oui où par parfait pas peu peut
        peux plaît plus pour pourquoi pouvez problème qu quand que quel quelle qui quoi revoir reçu rien sais salut se
        si sont suis sur ta te toi ton toujours tous tout tres trop très tu un une va vais veux voilà vos votre
        voudrais vous vraiment y à ça été êtes être
    """),
    "it": _split_words("""
        abbiamo adesso aiuto al alla allora anche ancora arrivato arrivederci bene buon buona buonasera buongiorno c
        casa certo che chi ci ciao come con cosa così da davvero dei del della devo di dispiace domani dopo dove e era
        fa fare fatto favore già gli grazie ha hai hanno ho i ieri il in io l la le lei lo ma mai me meglio mi mia
        mille mio molto momento ne nel nella nessuno niente no non nulla oggi ora ordine per perche perché perfetto
        però più poi posso prego prima problema proprio puoi può qualcosa quando quanto quello questa questo qui quindi
        salve scusa scusi se sei sempre si siamo solo sono sta sto su sua subito suo sì te ti tu tutti tutto un una uno
        va vabbè voglio vorrei è
    """),
    "de": _split_words("""
        aber ach alle alles als also am an auch auf aus bei bestellung bin bis bist bitte da dank danke dann das dass
        dein dem den denn der dich die diese dir doch du echt ein eine einen einfach endlich entschuldigung er es etwas
        für ganz geht genau gerade gerne gestern gibt gut gute guten hab habe haben hallo hast hat heute hier ich ihnen
        ihr ihre im immer in ist ja jetzt kann kannst kein keine klar kommt können leid leider mal man mehr mein meine
        meinen mich mir mit morgen muss möchte nach natürlich nein nicht nichts noch nur oder schon schön sehr sein
        seit sich sie sind so soll tag tschüss tut uhr um und uns viel vielen vom von vor wann war warum was weil weiß
        wenn wer werden wie wieder will wir wird wirklich wo wurde zu zum zur
    """),
    "nl": _split_words("""
        aan al alles als alstublieft bedankt ben bent bestelling bij dag dan dank dat de deze die dit doei een en er
        even gaat geen goed goedemiddag goedemorgen graag hallo heb hebben heeft heel het hier hij hoe hoi hoor ik in
        is ja je jij jullie kan kunt maar me meer met mij mijn moet morgen naar nee niet nog nu of om ook op te u uw
        van veel voor waar waarom was wat we weer weet wel wil ze zijn zo
    """),
    "ca": _split_words("""
        això al als amb aquest aquesta ara avui bon bé com comanda d de del dels demà dia el els en es estic està fer
        gràcies ha hi hola i l la les meu meva molt moltes més no per perquè però pot puc que què s sap sense si
        sisplau sí són també tinc tot un una vull és
    """),
    "uk": _split_words("""
        або але буде будь було вже ви від він де для добре дуже дякую з замовлення зараз й коли ласка мене мені можна
        мій немає ні привіт та треба це цей чи чому що щоб як який якщо є і
    """),
    "ru": _split_words("""
        бы был была было быть вам вас ваш вот время всегда всё вы где давай даже день для добрый его если есть еще ещё
        заказ здесь здравствуйте знаю извините их как какой когда конечно кто ладно меня мне могу может можно мой мы
        надо нет ничего ну нужно они опять отлично очень пожалуйста пока помогите понял поняла понятно почему привет
        сегодня сейчас сколько спасибо тебе тебя теперь тоже только тут ты уже хорошо хочу чем что чтобы это этот я
    """),
}
AMBIGUOUS_MARKERS = SHARED_WORDS | _split_words("""
    aide ben bent bin bon c chi ci come comment d dag dan dank dat dice die dit dove e encore era even fa fare favor
    genial gut hast hat hay heel i im j l ma man n nu of om op par plus poi pot pour prima salve sea solo son ta tag ton
    tut u va vale van war wat we y
""")  # fmt: skip
FOREIGN_MARKERS = frozenset[str]().union(*MARKERS_BY_LANGUAGE.values()) - AMBIGUOUS_MARKERS - ENGLISH_MARKERS

# Frequent in Chinese, in either script, and rare in Japanese.
CHINESE_MARKERS = frozenset("们們这這吗嗎呢吧啊啦呀哦嗯哈你妳您么麼说說谢请还给个为对對过让讓很沒是我好")

# ISO 639-1 codes. Dialects and most regional languages are omitted: on short turns, they divide the probability of
# the major language that they resemble.
LANGUAGE_NAMES = {
    "af": "Afrikaans", "am": "Amharic", "ar": "Arabic", "az": "Azerbaijani", "bg": "Bulgarian", "bn": "Bengali",
    "ca": "Catalan", "cs": "Czech", "cy": "Welsh", "da": "Danish", "de": "German", "el": "Greek", "es": "Spanish",
    "et": "Estonian", "eu": "Basque", "fa": "Persian", "fi": "Finnish", "fr": "French", "ga": "Irish",
    "gu": "Gujarati", "ha": "Hausa", "he": "Hebrew", "hi": "Hindi", "hr": "Croatian", "hu": "Hungarian",
    "hy": "Armenian", "id": "Indonesian", "is": "Icelandic", "it": "Italian", "ja": "Japanese", "ka": "Georgian",
    "kk": "Kazakh", "km": "Khmer", "kn": "Kannada", "ko": "Korean", "lo": "Lao", "lt": "Lithuanian", "lv": "Latvian",
    "ml": "Malayalam", "mn": "Mongolian", "mr": "Marathi", "my": "Burmese", "ne": "Nepali", "nl": "Dutch",
    "no": "Norwegian", "pa": "Punjabi", "pl": "Polish", "pt": "Portuguese", "ro": "Romanian", "ru": "Russian",
    "si": "Sinhala", "sk": "Slovak", "sl": "Slovenian", "so": "Somali", "sq": "Albanian", "sr": "Serbian",
    "sv": "Swedish", "sw": "Swahili", "ta": "Tamil", "te": "Telugu", "th": "Thai", "tl": "Tagalog", "tr": "Turkish",
    "uk": "Ukrainian", "ur": "Urdu", "vi": "Vietnamese", "yo": "Yoruba", "zh": "Chinese", "zu": "Zulu",
}  # fmt: skip
# Among languages that resemble each other, these are the more probable.
COMMON_LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pt", "ru")
NON_LATIN_LANGUAGES = _split_words("""
    am ar bg bn el fa gu he hi hy ja ka kk km kn ko lo ml mn mr my ne pa ru si ta te th uk ur zh
""")
