/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "contract.h"

#include <stdio.h>
#include <unistd.h>

static FILE *python;
static GHashTable *answers;
static GHashTable *plain_forms_inside; /* Those known to be inside the contract. Python is not asked about them again. */

void contract_connect(int socket) {
  python = keep_from_guest(socket);
  answers = g_hash_table_new(g_str_hash, g_str_equal);
  plain_forms_inside = g_hash_table_new(NULL, NULL);
}

typedef struct {
  char text[2 * LONGEST_READ + 1];
} Hex;

static Hex hex_of(struct qemu_plugin_insn *insn) {
  uint8_t bytes[LONGEST_READ];
  Hex hex = {0};
  for (size_t i = 0, size = qemu_plugin_insn_data(insn, bytes, sizeof bytes); i < size; i++) {
    hex.text[2 * i] = "0123456789abcdef"[bytes[i] >> 4];
    hex.text[2 * i + 1] = "0123456789abcdef"[bytes[i] & 15];
  }
  return hex;
}

static Outside *parse_answer(const char *word) {
  if (*word == '-') return NULL;
  Outside *outside = g_new0(Outside, 1);
  outside->kind = *word++ == '+' ? SITE_OUTSIDE : SITE_PARTLY_OUTSIDE;
  char name[16];
  unsigned offset, size;
  for (int used; sscanf(word, "%15[^:]:%u:%u,%n", name, &offset, &size, &used) == 3; word += used) {
    if (name[0] == 'v' && !guest_has_register(name)) name[0] = 'z'; /* With SVE, QEMU shows only the long ones. */
    if (guest_has_register(name) && outside->inputs.operand_count < MOST_OPERANDS)
      add_operand(&outside->inputs, guest_register(name), size)->offset = offset;
    else
      outside->kind = SITE_PARTLY_OUTSIDE;
  }
  return outside;
}

void contract_prepare(struct qemu_plugin_tb *tb) {
  if (!python) return;
  g_autoptr(GString) question = g_string_new("");
  g_autoptr(GPtrArray) asked = g_ptr_array_new(), forms = g_ptr_array_new();
  for (size_t i = 0; i < qemu_plugin_tb_n_insns(tb); i++) {
    struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(tb, i);
    void *form = GUINT_TO_POINTER(decode(insn, 0).plain_form);
    if (g_hash_table_contains(plain_forms_inside, form)) continue;
    Hex hex = hex_of(insn);
    if (g_hash_table_contains(answers, hex.text)) continue;
    g_ptr_array_add(forms, form);
    g_ptr_array_add(asked, g_strdup(hex.text));
    g_string_append_c(g_string_append(question, hex.text), ' ');
  }
  if (!asked->len) return;
  g_string_append_c(question, '\n');
  if (write(fileno(python), question->str, question->len) != (ssize_t)question->len)
    give_up("the harness closed the contract's socket");
  for (guint i = 0; i < asked->len; i++) {
    char word[512];
    if (fscanf(python, "%511s", word) != 1) give_up("no answer about the contract");
    g_hash_table_insert(answers, asked->pdata[i], parse_answer(word));
    if (*word == '-' && forms->pdata[i]) g_hash_table_add(plain_forms_inside, forms->pdata[i]);
  }
}

const Outside *contract_outside(struct qemu_plugin_insn *insn) {
  return python ? g_hash_table_lookup(answers, hex_of(insn).text) : NULL;
}
