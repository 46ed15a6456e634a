autocmd BufRead,BufNewFile *.vp set filetype=verifpal
