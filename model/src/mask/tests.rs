use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Each line has its secret between `«` and `»`.
const SECRETS: &str = r#"
amqp://app:«hunter»@mq
amqp://app:«hunt»
postgres://app:«p@ss/w#rd»@db:5432/shop
//app:«hunter»@files/share on /mnt
app:«hunter»@files:/export
sql.Open("mysql", "app:«hun:ter»@tcp(db:3306)/shop")
jdbc:oracle:thin:scott/«tiger»@//db:1521
https://«0123456789abcdef0123»@errors.example/7
main (https://cdn.example/a.js?«sig=abc&v=2»:12:3)
fetch('https://api.example/v1?«apikey=abc»')
data:text/javascript,«const k = "a b"; tick()»
import("data:text/javascript;base64,«Y29uc3Q=»")
at tick (data:text/javascript,«let a = 1):1»
    api_key = "«made up»"
SECRET_KEY: str = '«x1»'
const API_TOKEN: &str = "«made-up»";
var dbPassword string = `«made-up»`
static const char key[] = "«made-up»";
#define API_KEY "«made-up»"
token := []byte("«madeUp7f3a91»")
password = []byte("«hunter»")
{"password": "«a\"b»", "user": "app"}
{\"password\": \"«made-up»\"}
'X-Api-Key' => '«made-up»',
config['secret'] = b"«made-up»"
connect(user="app", password="«made-up»", host="db")
if (password === "«made-up»") {
client.setPassword("«made-up»");
os.getenv("DB_PASSWORD", "«made-up»")
const secret = process.env.JWT || '«made-up»'
let password = r"«made-up»".to_owned();
api_key = "«a line that was cu…»
host=db password=«hunter» sslmode=require
rw,username=app,password=«hunter»,vers=3
Server=db;Pwd=«hunter»;
worker token=«madeUp7f3a91»
PGPASSWORD=«hunter» psql
sign(b"«ghp_madeUp7f3a91c2Qx8Lm4Zr6Vb0Tn01234567»")
login(«AKIAMADEUP0123456789»)
headers.add("Bearer «madeUp7f3a91c2Qx8Lm4»")
«eyJhbGciOiJub25lIn0.eyJtYWRlIjoidXAifQ.»
https://hooks.slack.com/services/«T000/B000/madeUp7f3a91c2Qx»
"«madeUp7f3a91c2Qx8Lm4Zr6Vb0TnmadeUp7f3a91c2Qx8Lm4Zr6Vb0Tn01234567»\n" +
"#;

const ORDINARY: &str = r#"
rows.sort(key=lambda row: row["created"])
connect(user=user, password=password, token=self.token)
    password=given,
password = request.form["password"]
token = os.environ.get("GITHUB_TOKEN")
password = settings["OPTIONS"].get("passwd")
print("token: ", token, "was refused")
key = f"user:{user.id}"
cache_key = "all-products"
token_type = "bearer"
if key == "content-type":
<li key="row">
fields = ["password", "email"]
password = ""
url = f"postgres://{user}:{password}@{host}:{port}/shop"
fetch("http://localhost:" + port + "/orders")
http://[::1]:8080/orders and https://example.com/@app/orders
fn insert<Key: 'static>(key: &'a str) -> Token {
Token::new("identifier")
keyboard = "qwertz-layout"
class="sk-fading-circle-container-large"
node_modules/@babel/parser/lib/index.js
shop::Cart::key_for<u64>::{closure#0}
(ns=java.lang.Object@5f8ed237)
git@example.com:team/shop.git
966c9b9d303aecd3966c9b9d303aecd3966c9b9d303aecd3966c9b9d303aecd3
send({data:rows, total:1}) // is it ready?
"#;

fn assert_masks(marked: &str) {
    let plain = marked.replace(['«', '»'], "");
    let parts = marked.split(['«', '»']).enumerate();
    let expected: String = parts.map(|(at, part)| if at % 2 == 1 { HIDDEN } else { part }).collect();
    assert_eq!(mask(&plain), expected);
    assert!(matches!(mask(&expected), Cow::Borrowed(_)), "{expected}");
}

#[test]
fn each_kind_of_secret_is_hidden_and_nothing_around_it() {
    SECRETS.lines().for_each(assert_masks);
}

#[test]
fn ordinary_code_and_names_stay() {
    ORDINARY.lines().for_each(assert_masks);
    assert_masks(
        "class Token:\n    \"\"\"One word of the source.\"\"\"\nif not password:\n    fail(\"missing\")",
    );
}

#[test]
fn a_secret_on_a_later_line_is_hidden_and_the_lines_keep_their_numbers() {
    assert_masks("API_KEY = (\n    \"«made»\"\n    \"«up»\"\n)\nname = \"shop\"");
    assert_masks("  password:\n    '«made-up»',");
    assert_masks("SECRET = \"\"\"\n«made»\n«up»\n\"\"\"");
    assert_masks("-----BEGIN PRIVATE KEY-----\n«madeUp7f3a91c2Qx8Lm4»\n«Zr6V==»\n-----END PRIVATE KEY-----");
}

#[test]
fn json_keeps_its_layout_and_loses_the_secrets_in_keys_and_values() {
    let json = "{\n  \"z\": [1, \"key = \\\"made-up\\\"\"],\n  \"amqp://a:b@c\": \"\\u00e9\"\n}";
    assert_eq!(mask_json(json), json.replace("made-up", "***").replace(":b@", ":***@"));
    assert_eq!(masked(vec!["pwd=x".to_owned()]).unwrap(), ["pwd=***"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_keeps_its_lines_and_is_masked_once(
        text in r#"(key|password|data:text/a,|a://|é|made1234|[ \n"'`\\=:@/?(),{}*]){0,14}"#,
    ) {
        let once = mask(&text);
        prop_assert_eq!(once.matches('\n').count(), text.matches('\n').count());
        prop_assert_eq!(mask(&once), &*once);
    }
}
