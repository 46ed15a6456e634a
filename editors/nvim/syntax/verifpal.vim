if exists('b:current_syntax')
  finish
endif

syntax keyword verifpalBlock attacker principal phase queries
" `scenarios` and `password` are ordinary names wherever they do not have their special place.
syntax match verifpalBlock /\<scenarios\ze\s*\[/
syntax keyword verifpalStatement knows generates leaks
syntax match verifpalQuery /\<\%(confidentiality\|authentication\|freshness\|unlinkability\|equivalence\)?/
syntax case ignore
syntax keyword verifpalModifier active passive public private precondition
syntax match verifpalModifier /\%(\<knows\s\+\)\@<=password\>/
syntax keyword verifpalConstant nil G
" A primitive is known by its place, so that a new one needs no change here.
syntax match verifpalPrimitive /\<\w\+\ze\s*\%((\|\[\s*\%(weak\|forgeable\|malleable\|\d\+\)\>[^]]*\]\s*(\)/ nextgroup=verifpalCapabilities skipwhite
syntax region verifpalCapabilities start=/\[/ end=/\]/ contained
syntax match verifpalOperator /->\|→\|[=^]\|)\@1<=?/
syntax match verifpalComment +//.*+ contains=@Spell
syntax region verifpalComment start=+/\*+ end=+\*/+ contains=@Spell

highlight default link verifpalBlock Structure
highlight default link verifpalStatement Statement
highlight default link verifpalQuery Keyword
highlight default link verifpalModifier StorageClass
highlight default link verifpalConstant Constant
highlight default link verifpalPrimitive Function
highlight default link verifpalCapabilities PreProc
highlight default link verifpalOperator Operator
highlight default link verifpalComment Comment

let b:current_syntax = 'verifpal'
