/* Headers and models go to their written form and back, with what we do not know of kept. */
#include <criterion/criterion.h>
#include <jansson.h>
#include <math.h>

#include "base/error.h"
#include "stream/header.h"

/* The texts here have single quotes, to spare the backslashes. */
static char *quoted(const char *text) { return g_strdelimit(g_strdup(text), "'", '"'); }

static cd_header *parse(const char *kind, const char *columns, const char *commands,
                        const char *rest) {
    g_autofree char *plain =
        g_strdup_printf("{'kind':'%s','bin_width':0,'columns':[%s],'samples':['a','b'],"
                        "'sequence_name':null,'chromosomes':[''],'lengths':[0],'history':[%s]%s}",
                        kind, columns, commands, rest);
    g_autofree char *text = quoted(plain);
    return cd_header_parse(text, strlen(text));
}

static cd_header *written_and_read(const cd_header *header) {
    g_autofree char *text = cd_header_text(header, "chromdom select");
    return cd_header_parse(text, strlen(text));
}

static void assert_written(const cd_header *header, const char *key, const char *expected) {
    g_autofree char *text = cd_header_text(header, "");
    g_autofree char *wanted_text = quoted(expected);
    json_t *whole = json_loads(text, 0, NULL), *wanted = json_loads(wanted_text, 0, NULL);
    cr_assert(json_equal(json_object_get(whole, key), wanted), "%s", text);
    json_decref(whole);
    json_decref(wanted);
}

Test(header, keeps_every_attribute) {
#define COLUMN                                                                                     \
    "{'name':'x','type':'real','role':'signal','attributes':{'library_size':[10,0],'control':'c'," \
    "'peaks':true,'mark':'m','region':'tss','offset':-150,'derived':'decode','method':'viterbi',"  \
    "'states':2,'colors':['1,2,3',null],'yield':[0.5,null],'theirs':{'deep':[1,2,3]}}}"
    g_autoptr(cd_header) header = parse("rows", COLUMN, "", ",'design':{'batch':['u','']}");
    cr_assert_not_null(header, "%s", cd_error_message());
    cr_assert_eq(header->columns[0].attributes.offset, -150);
    cr_assert_eq(cd_column_library_sizes(header->columns)[0], 10);
    cr_assert_str_eq(cd_header_level(header, "batch", 0), "u");
    g_autoptr(cd_header) copy = cd_header_copy(header);
    assert_written(copy, "columns", "[" COLUMN "]");
    assert_written(copy, "design", "{'batch':['u','']}");
}

Test(header, passes_on_colors_that_are_no_list) {
#define COLORED "{'name':'x','type':'real','role':'signal','attributes':{'colors':{'1':'red'}}}"
    g_autoptr(cd_header) header = parse("rows", COLORED, "", "");
    assert_written(header, "columns", "[" COLORED "]");
}

Test(header, refuses_lists_that_do_not_suit_the_samples) {
    const char *const sizes[] = {"[1]", "[1,-1]", "[1,null]", "[[1,2],[3,4]]", "7"};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autofree char *column = g_strdup_printf(
            "{'name':'x','type':'real','role':'signal','attributes':{'library_size':%s}}",
            sizes[i]);
        cr_assert_null(parse("rows", column, "", ""), "%s", sizes[i]);
    }
    cr_assert_null(parse("rows", "", "", ",'design':{'batch':['u']}"));
}

#define OWN "{'name':'significant','type':'integer','role':'other'}"
#define DERIVED "{'name':'q','type':'real','role':'other','attributes':{'derived':'lrt'}}"
#define LRT "{'command':'chromdom lrt -n 9'}"

Test(header, finds_the_tests_in_streams_of_the_first_version) {
    g_autoptr(cd_header) genes = parse("rows", OWN "," DERIVED, LRT, "");
    cr_assert_eq(cd_header_role(genes, CD_ROLE_Q), 1);
    cr_assert_eq(cd_header_role(genes, CD_ROLE_SIGNIFICANT), CD_NONE);
    g_autoptr(cd_header) segments = parse("segments", OWN, LRT, "");
    cr_assert_eq(cd_header_role(segments, CD_ROLE_SIGNIFICANT), 0);
    g_autoptr(cd_header) decoded_anew =
        parse("segments", OWN, LRT ",{'command':'chromdom decode'}", "");
    cr_assert_eq(cd_header_role(decoded_anew, CD_ROLE_SIGNIFICANT), CD_NONE);
    g_autoptr(cd_header) untested = parse("segments", OWN, "", "");
    cr_assert_eq(cd_header_role(untested, CD_ROLE_SIGNIFICANT), CD_NONE);
}

Test(header, never_takes_a_later_column_for_a_test) {
    g_autoptr(cd_header) segments = parse("segments", "", LRT, "");
    cd_header_put(segments, "significant", CD_INTEGER, CD_ROLE_OTHER);
    g_autoptr(cd_header) again = written_and_read(segments);
    cr_assert_eq(cd_header_role(again, CD_ROLE_SIGNIFICANT), CD_NONE);
}

Test(header, keeps_all_of_a_model) {
#define MODEL                                                                                    \
    "{'format':1,'states':2,'initial':[0.25,0.75],'transition':[[0.5,0.5],[0.0,1.0]],"           \
    "'distance':40.5,'emissions':[{'plugin':'theirs','columns':['y'],'predictors':['x'],"        \
    "'options':{'a':'b'},'parameters':{'one':1.5,'cube':[[[1.0,2.0]],[[3.0,4.0]]]}}],"           \
    "'log_likelihood':-7.5,'bic':'not known','records':9,'converged':false,'trace':[null,-7.5]," \
    "'means':{'y':[1.0,2.0]},'library_sizes':{'y':12.5},'labels':['p','q'],'bin_width':200,"     \
    "'fits':[{'states':2,'parameters':5,'held_out':null,'on_floor':true,'file':'f.json'}],"      \
    "'author':{'name':[1,'x']}}"
    g_autoptr(cd_header) header = parse("rows", "", "", ",'model':" MODEL);
    cr_assert_not_null(header, "%s", cd_error_message());
    const cd_notes *notes = header->model->notes, *fit = notes->fits->pdata[0];
    cr_assert(notes->converged == CD_NO && notes->on_floor == CD_UNSTATED && isnan(notes->bic));
    cr_assert(fit->free_parameters == 5 && fit->held_out == -INFINITY);
    cr_assert_eq(cd_arrays_find(header->model->emissions->parameters, "cube")->values[2], 3);
    g_autoptr(cd_header) again = written_and_read(header);
    assert_written(again, "model", MODEL);
}
