keywords: [news, headline, article, breaking, press, newspaper, journalist, trending]
fallback:
  result:
    headline: = "What changed this week in " ~ arg(["topic", "query", "category"], "world affairs")
    source: &source = pick(["The Harbor Ledger", "Northgate Dispatch", "Ashvale Courier"])
    published: = day(0)
    url: &url = "https://example.com/news/" ~ whole(10000, 99999)
tools:
  get_news:
    aliases: [get_latest_news, get_news_headlines, get_top_headlines]
    let:
      topic: = arg(["category", "topic", "query", "keyword"], "world affairs")
      leads: &leads = ["What changed this week in ", "New report examines ", "Five things to know about ", "Analysts split on the outlook for ", "The year ahead for "]
    result: &articles
      topic: = topic
      articles:
        $repeat: = number(["limit", "count", "max_results", "page_size"], 3)
        $item: {title: '= leads[index % 5] ~ topic', source: *source, published: = day(0 - index // 2), url: *url}
  search_news:
    aliases: [search_news_articles]
    let: {topic: '= arg(["query", "keyword", "keywords", "q", "topic"], "renewable energy")', leads: *leads}
    result: *articles
  get_company_news:
    aliases: [get_stock_news]
    let:
      topic: = arg(["company", "company_name", "symbol", "ticker"], "Norvane")
      leads: = ["Quarterly revenue rises at ", "New product line announced by ", "Analysts review their targets for ", "Hiring picks up at ", "Investors await guidance from "]
    result: *articles
  get_local_news:
    let:
      topic: = arg(["location", "city", "region"], "Ashvale")
      leads: = ["New bus routes approved in ", "Library extends its hours in ", "Weekend market returns to ", "Road repairs begin in ", "New park opens in "]
    result: *articles
  get_article:
    aliases: [get_news_article]
    let: {words: '= whole(400, 1800)'}
    result: {title: '= arg(["title"], "Council approves transit plan")', source: *source, published: = day(-1), words: = words, reading_minutes: = words // 200}
  get_trending_topics:
    aliases: [get_trends]
    result:
      topics:
        $repeat: 4
        $item: {rank: = index + 1, topic: '= ["meteor shower", "rail fares", "cup final", "battery research"][index]', mentions: '= (5 - index) * 10000 + whole(0, 9000)'}
