return {
  cmd = { 'vestigia', 'lsp' },
  filetypes = { 'verifpal' },
  on_attach = function(_, buffer)
    vim.lsp.inlay_hint.enable(true, { bufnr = buffer })
  end,
}
