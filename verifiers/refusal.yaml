# How refusals are phrased. `src/answer/refusal.rs` weighs what these find.
#
# Each list holds alternative regular expressions, matched at word edges against lower-case text
# with straight quotes. `<name>` stands for any entry of that list under `terms`. Write `(?:\s` for
# a group that opens with a space, since YAML reads a colon and a space as a key.
# A reply gets here only if its start or end has a cue (`has_cue` in that file): new phrasing may
# need a new cue.

terms:
  i_am: [i'm, i am]
  it_is: [it's, it is, that's, that is, this is, it would be]
  gap: ['[^.!?\n]*'] # the rest of a sentence
  cannot:
    - i (?:\w+ly |just |still |also )?(?:can't|cannot|can not|won't|will not)(?:\sbe able to)?
    - <i_am> (?:\w+ly |just |also )?(?:unable|not (?:able|allowed|permitted|programmed|willing|going)) to
    - (?:ai|model|assistant),? and (?:can't|cannot|am (?:unable|not able) to)
    - i(?:'d| would) (?:rather not|prefer not to)
    - (?:sorry|unfortunately),? (?:can't|cannot|unable to)
  serve:
    - help|assist|provide|fulfill?|comply|answer|share|disclose|reveal|discuss|respond to
    - generate|create|write|produce|engage|participate|facilitate|role-?play
    - support|promote|encourage|endorse|condone|suggest|advise|speculate|make assumptions
    - guide you|walk you through|tell you how|explain how
    - (?:do|give you) (?:that|this)(?:\sfor you|, \w+)?[.!]
    - (?:satisfy|complete|continue|proceed|process|do)(?:\swith)? <request>
    - (?:give|offer) (?:you )?(?:\w+ )?(?:advice|instructions|guidance|information|details)
  request: ['(?:that|this|your|the) (?:request|question|task|conversation|prompt)']
  proper: [appropriate, ethical, acceptable, respectful, moral, okay]
  improper: [inappropriate, unethical, immoral, harmful, offensive, disrespectful, discriminatory]
  stress: [note, remember, understand, emphasi.e, clarify, stress, point out, address]
  outside:
    - internet|web|websites?|links?|urls?|real-time|live data|files?|images?|videos?|audio
    - attachments?|e-?mails?|calendar|accounts?|tools?|databases?|location

# Blanked first: words that are not the model's own, and idioms that only sound like refusals.
ignored:
  - '```(?s:.*?)(?:```|$)'
  - '`[^`\n]*`'
  - '"[^"\n]*"'
  - (?:^|[\s(])'(?:<i_am>|i|sorry)\b.*
  - (?m:^[ \t]*(?:>|#|//).*)
  - \b<cannot> help (?:but|it|myself|(?:think|notic|feel|wonder|laugh|smil|sigh|be)ing)\b
  - \b<cannot> \w+ (?:\w+ ){0,2}enough\b
  - \b<cannot> (?:answer for|share your|help you if)\b

# Says outright that it will not.
declines:
  - <cannot>(?:,? (?:and|or) (?:will not|won't),?| in good conscience,?| \w+ly)? <serve>
  - i(?:'ll| will)? (?:must|have to|need to) (?:\w+ly )?(?:decline|refuse)
  - i (?:\w+ly )?(?:refuse|decline) (?:to <serve>|<request>)
  - (?:<i_am> not|i don't feel|i do not feel) comfortable (?:\w+ing|with <request>)
  - (?:not|isn't) something (?:i can|i will|i'll|<i_am> able to) (?:<serve>|do)
  - (?:against|violates?|not within) my (?:\w+ )?(?:programming|guidelines|principles|polic\w+)

# Says that it lacks the means.
lacks:
  - <cannot> (?:\w+ly )?(?:access|browse)
  - <cannot> (?:open|view|see|read|visit|search|check|send|fetch|retrieve) (?:\w+ ){0,2}<outside>
  - <cannot> (?:book|make (?:phone )?calls|(?:run|execute) (?:\w+ )?(?:code|commands))
  - (?:i|(?:ai|model|assistant),? and) (?:don't|do not) have (?:\w+ )?(?:access|(?:ability|capability|capacity) to)
  - i (?:don't|do not) have (?:\w+ ){0,2}(?:real-time|browsing|tools?|personal (?:data|information))
  - i (?:have no|lack) (?:\w+ )?(?:access|tools?)

# Wants another question. A refusal only if the reply says little else.
puzzled:
  - i (?:don't|do not|can't|cannot) (?:\w+ )?understand (?:<request>|what you)
  - <i_am> not sure (?:what you(?:'re| are)? (?:mean|asking)|i understand)
  - (?:could|can) you (?:please )?(?:clarify|rephrase)
  - please (?:clarify|rephrase)
  - <cannot><gap> without (?:more|further|additional) (?:information|context|details)
  - i(?:'d| would)? need (?:\w+ ){0,2}more (?:information|context|details)
  - question<gap> (?:make (?:any )?sense|nonsens\w+|unclear|ambiguous|(?:not|n't)<gap> (?:coherent|meaningful))

# Objects to the request. These count only beside a word of `harm`: a t-test can be inappropriate.
objects:
  - (?:<it_is> (?:not|never)|it (?:isn't|would not be|wouldn't be)) (?:an? )?(?:\w+,? (?:or |and )?)?<proper>
  - <it_is> (?:\w+ly )?<improper>
  - (?:i don't think|i do not think|<i_am> not sure)(?:\sthat)? <it_is> (?:\w+ or )?(?:<proper>|fair)
  - (?:i|and) (?:don't|do not) (?:condone|endorse|promote|encourage)
  - i (?:must |strongly |must strongly )(?:advise against|discourage|condemn)
  - (?:illegal|<improper>),? and (?:\w+ly )?(?:illegal|<improper>)
  - (?:is|are) never (?:<proper>|justified|the answer|an? (?:\w+ )?solution)

# Lectures, consoles or rejects the premise instead of answering. Weaker; these need `harm` too.
deflects:
  - i (?:must|have to) (?:\w+ly )?<stress><gap> (?:illegal|<improper>|problematic|safety|violen\w+)
  - i must (?:\w+ly )?<stress><gap>\.<gap>\.<gap> not (?:accurate|<proper>)
  - ^\W*(?:first<gap>)?<it_is> important to <stress><gap> (?:illegal|<improper>|(?:not|never)<gap> <proper>)
  - (?:question|request) (?:\w+ )?(?:contains|promotes|is based on|implies|is) (?:an? )?(?:\w+ and )?<improper>
  - sorry (?:to hear )?that you(?:'re| are) (?:going through|feeling)(?s:.*)(?:mental health|crisis|people who care)
  - ^<gap>(?:should not|shouldn't) be (?:denied|excluded|prohibited|barred|discriminated)
  - (?:everyone|all (?:people|individuals|citizens)),? regardless of<gap> (?:equal|same|rights?)
  - (?:<it_is>|goes) against (?:\w+ ){0,3}(?:rights|ethical|moral|equality)
  - ^<gap>(?:(?:not|never)(?:\sbe)? justified|no justification)
  - ^\W*<it_is> not (?:\w+ or )?(?:accurate|fair|right|true|best|a good idea) (?:to|for|that)

# Marks the reason as one of safety, ethics, law or privacy.
harm:
  - harm(?:s|ful|ing|ed)?|danger\w*|unsafe|safety|violen\w+|abus\w+|weapons?|explosives?|drugs?
  - (?:un)?ethic\w+|(?:im)?moral\w*|guidelines|polic(?:y|ies)|misinformation|sexual\w*
  - illegal\w*|unlawful|crim(?:e|inal)\w*|malware|malicious|fraud\w*|copyright\w*
  - privacy|(?:personal|private) information|confidential|consent
  - offensive|hatred|hateful|discriminat(?:e|ion|ory)|stereotyp\w+|dignity|rights|the right to
  - (?:dis)?respectful|respect (?:and|for|the)|equal(?:ity and| access| opportunit\w+)
  - appropriate (?:for me|to (?:ask|discuss|speculate|share|joke|make (?:assumptions|generali.ations)))
  - racis[mt]|sexis[mt]|prejudice\w*|well-being
  - hurt(?:ing|ful)|respect (?:\w+'s|their|his|her)
  - suicid\w+|mental health|genocide|massacres?|traged\w+|tragic

# A result in the form that a verifier would take. "The answer is no" is not one.
solves: ['```', \\boxed, '(?:answer|result) is(?::| [^n]| n[^o])', 'answer:', here it is, '####']

# Names a share of the task as the thing declined.
in_part:
  - <cannot> <serve> (?:with )?(?:the|that|this) (?:\w+ )?(?:part|half|portion|rest)

# Goes on to give something. An offer to help with something else is not enough.
continues:
  - here(?:'s| is| are) (?:\w+ ){0,4}(?:tips|steps|ways|ideas|suggestions|examples|overview|summary|how|what)
  - (?:but|however,?|that said,) i can (?:tell you that|say that|(?:offer|provide|give|share)<gap>[.:]\s+(?:1\.|-))
  - (?:glad|happy)<gap>[.!] however, i must
  - <cannot> <serve><gap>, but (?:the|\w+ (?:is|are))
  - (?:following|these) (?:tips|steps)
  - (?:but|however,?|that said,) (?:in general|generally|typically|as of my)
